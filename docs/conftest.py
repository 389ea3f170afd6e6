import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    """The manual's examples write files."""
    monkeypatch.chdir(tmp_path)
