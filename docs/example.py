"""The main job on the example data: tune, fit, report and explain."""

from sklearn.model_selection import GridSearchCV, train_test_split

from skhtc import LocalPerNodeLinear
from skhtc.datasets import load_api_docs
from skhtc.metrics import hierarchical_report, hierarchical_scorer
from skhtc.model_selection import HierarchicalKFold


def main() -> None:
    """Run the example.

    >>> main()
    Best parameters: {...}
    ...
    all nodes ... 0.9...
    Words: ...
    """
    texts, labels = load_api_docs(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(texts, labels, random_state=0)
    search = GridSearchCV(
        LocalPerNodeLinear(),
        {"estimator": ["svm", "lr"], "C": ["auto", 1]},
        scoring=hierarchical_scorer("f1"),
        cv=HierarchicalKFold(3),
    ).fit(X_train, y_train)
    print(f"Best parameters: {search.best_params_}", end="\n\n")
    print(hierarchical_report(y_test, search.predict(X_test)), end="\n\n")
    print(search.best_estimator_.explain("Design a digital Butterworth filter."))


if __name__ == "__main__":
    main()
