"""The main job on the example data: tune PeerHTC, fit it, report and explain."""

import tempfile

from sklearn.model_selection import GridSearchCV, train_test_split

from skhtc import PeerHTCClassifier
from skhtc.datasets import load_api_docs
from skhtc.metrics import hierarchical_report, hierarchical_scorer
from skhtc.model_selection import HierarchicalKFold


def main() -> None:
    """Run the example.

    >>> main()
    Best parameters: {'gcn_strategy': ..., 'tau': ...}
    ...
    all nodes ... 0...
    Words: ...
    """
    texts, labels = load_api_docs(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(
        texts, labels, train_size=600, test_size=300, random_state=0
    )
    # A frozen encoder reads each text once for the whole search.
    with tempfile.TemporaryDirectory() as cache:
        search = GridSearchCV(
            PeerHTCClassifier(freeze_encoder=True, max_length=32, epochs=1, memory=cache),
            {"tau": [0, 2.4], "gcn_strategy": ["level_wise", "whole_hierarchy"]},
            scoring=hierarchical_scorer("f1"),
            cv=HierarchicalKFold(2),
            refit=False,
        ).fit(X_train, y_train)
    print(f"Best parameters: {search.best_params_}", end="\n\n")

    # The final model fine-tunes it.
    clf = PeerHTCClassifier(max_length=32, epochs=2, **search.best_params_).fit(X_train, y_train)
    print(hierarchical_report(y_test, clf.predict(X_test)), end="\n\n")
    print(clf.explain("Design a digital Butterworth filter."))


if __name__ == "__main__":
    main()
