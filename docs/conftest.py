import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    """The manual's examples write files."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_published_taxonomies(doctest_namespace):
    def published(name):
        if "SKHTC_TAXONOMIES" not in os.environ:
            pytest.skip("The rest of this page needs SKHTC_TAXONOMIES.")
        return Path(os.environ["SKHTC_TAXONOMIES"], name)

    doctest_namespace["published"] = published
