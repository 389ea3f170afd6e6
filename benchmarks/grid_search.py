"""The manual's grid search over tau and the GCN strategy, inside a Pipeline, on wos_sample."""

import tempfile
import time

import pandas as pd
from common import argument_parser, load, scores, show
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from skhtc import PeerHTCClassifier
from skhtc.metrics import hierarchical_scorer
from skhtc.model_selection import HierarchicalKFold


def squeeze(texts: list[str]) -> list[str]:
    return [" ".join(text.split()) for text in texts]


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    train, (texts, true) = (load(options.data, "wos_sample", part) for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as cache:
        peer = PeerHTCClassifier(freeze_encoder=True, max_length=128, memory=cache)
        search = GridSearchCV(
            Pipeline([("clean", FunctionTransformer(squeeze)), ("peer", peer)]),
            {"peer__tau": [0, 2.4], "peer__gcn_strategy": ["level_wise", "whole_hierarchy"]},
            scoring=hierarchical_scorer("f1"),
            cv=HierarchicalKFold(3),
            error_score="raise",
        )
        start = time.process_time()
        search.fit(*train)
        seconds = time.process_time() - start
        show(pd.DataFrame(search.cv_results_).filter(regex="param_|(mean|std)_test"))
        show([search.best_params_ | scores(true, search.predict(texts)) | {"CPU s": seconds}])


if __name__ == "__main__":
    main()
