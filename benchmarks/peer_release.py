"""PeerHTC's fit, predict and frozen grid search beside those of release 0.1, from git's history."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

from common import HERE, argument_parser, first_rows, load, show, timed
from sklearn.model_selection import GridSearchCV

import skhtc
from skhtc.model_selection import HierarchicalKFold

RELEASE = "7e1360a"


def fit_and_predict(options: Any, name: str) -> dict[str, float]:
    train, (texts, true) = (load(options.data, name, split) for split in ("train", options.split))
    clf = skhtc.PeerHTCClassifier(device="cpu", random_state=options.seed)
    seconds, _ = timed(lambda: clf.fit(*train))
    score = clf.score(texts, true)
    return {
        "fit s": seconds,
        "hF1": score,
        "texts a second": len(texts) / timed(lambda: clf.predict(texts), 3)[0],
        "one text, ms": 5 * timed(lambda: [clf.predict([text]) for text in texts[:200]], 3)[0],
    }


def grid(options: Any, name: str) -> dict[str, float]:
    train = first_rows(*load(options.data, name, "train"), options.grid_rows)
    candidates = {"tau": [0, 1.2, 2.4], "gcn_strategy": ["level_wise", "whole_hierarchy"]}
    with tempfile.TemporaryDirectory() as folder:
        clf = skhtc.PeerHTCClassifier(freeze_encoder=True, memory=folder, device="cpu")
        search = GridSearchCV(clf, candidates, cv=HierarchicalKFold(3), refit=False)
        return {"grid s": timed(lambda: search.fit(*train))[0], "best hF1": search.best_score_}


def main() -> None:
    parts = {"fit": fit_and_predict, "grid": grid}
    parser = argument_parser(__doc__, ["onet_titles", "clinc150"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--versions", nargs="+", default=["release", "now"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--grid-rows", type=int, default=3000)
    parser.add_argument("--repository", default=HERE.parent)
    parser.add_argument("--work", nargs=2, help="one part and one set, in this process")
    options = parser.parse_args()
    if options.work:
        print(json.dumps(parts[options.work[0]](options, options.work[1])))
        return
    with tempfile.TemporaryDirectory() as release:
        export = ["git", "-C", options.repository, "archive", RELEASE, "skhtc"]
        subprocess.run(["tar", "-xC", release], input=subprocess.check_output(export), check=True)
        folders = {"release": release, "now": str(HERE.parent)}
        for part in options.parts:
            for name in options.sets:
                command, rows = [sys.executable, *sys.argv, "--work", part, name], []
                for version in options.versions:
                    environment = os.environ | {"PYTHONPATH": folders[version]}
                    result = json.loads(subprocess.check_output(command, env=environment))
                    rows.append({"set": name, "version": version} | result)
                show(rows)


if __name__ == "__main__":
    main()
