"""PeerHTC's warm_start beside a fresh fit, after a tenth more rows and some new leaves."""

import copy
from typing import Any

import numpy as np
from common import Results, argument_parser, load, show, timed

import skhtc

NEW_LEAVES, NEW_ROWS = 0.03, 0.1


def earlier_rows(labels: list[str]) -> Any:
    """Without the rows of some leaves, and without others until a tenth more makes the whole."""
    rng, leaves = np.random.default_rng(0), np.unique(labels)
    new_leaves = rng.choice(leaves, round(NEW_LEAVES * len(leaves)), replace=False)
    others = np.flatnonzero(~np.isin(labels, new_leaves))
    return np.sort(rng.permutation(others)[: round(len(labels) / (1 + NEW_ROWS))])


def measure(options: Any, name: str) -> dict[str, float]:
    (texts, labels), test = (load(options.data, name, split) for split in ("train", options.split))
    rows = earlier_rows(labels)
    earlier = skhtc.PeerHTCClassifier().fit([texts[n] for n in rows], [labels[n] for n in rows])
    result = {"earlier hF1": earlier.score(*test)}
    for title, is_warm in ("warm", True), ("fresh", False):
        clf = copy.copy(earlier).set_params(warm_start=is_warm)
        seconds, _ = timed(lambda clf=clf: clf.fit(texts, labels))
        result |= {f"{title} s": seconds, f"{title} hF1": clf.score(*test)}
    return result


def main() -> None:
    parser = argument_parser(__doc__, ["onet_titles", "clinc150", "mwpd_products"])
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    results = Results(options.results, "warm_start")
    for name in options.sets:
        results.run({"set": name, "split": options.split}, measure, options, name)
    show(results.rows)


if __name__ == "__main__":
    main()
