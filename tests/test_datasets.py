from helpers import run_python


def test_the_example_data_does_not_depend_on_what_was_imported():
    code = (
        "from skhtc.datasets import load_api_docs\n"
        "before = load_api_docs(return_X_y=True)\n"
        "from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer\n"
        "print(before == load_api_docs(return_X_y=True))"
    )
    assert run_python(code) == "True"
