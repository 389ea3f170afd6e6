import os
from pathlib import Path

import pytest
import threadpoolctl
from helpers import ESTIMATORS, build_tiny_encoder, make_estimator
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:  # workers that each use every core hold one another up
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    threadpoolctl.threadpool_limits(1)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def exports_in_a_scratch_folder(tmp_path_factory):
    """The tests' throwaway encoders must not pile up in the user's cache."""
    folder = str(tmp_path_factory.mktemp("exports"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", folder)
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder)
        yield


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return build_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session", params=ESTIMATORS)
def make(request, encoder):
    """Builds each kind of estimator, small enough to fit in a moment."""
    return lambda **parameters: make_estimator(request.param, encoder, **parameters)


@pytest.fixture(scope="session")
def peer(encoder):
    return lambda **parameters: make_estimator("peer", encoder, **parameters)


@pytest.fixture(scope="session")
def cnn(encoder):
    return lambda **parameters: make_estimator("cnn", encoder, **parameters)


@pytest.fixture(scope="session", params=["cnn", "peer"])
def neural(request, encoder):
    return lambda **parameters: make_estimator(request.param, encoder, **parameters)


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the folder with these files; see docs/benchmarks.rst")
    return Path(os.environ[variable])


@pytest.fixture
def data_folder():
    return folder_from("SKHTC_DATA")


@pytest.fixture
def taxonomy_folder():
    return folder_from("SKHTC_TAXONOMIES")


@pytest.fixture
def pretend_gpu_folder():
    return folder_from("SKHTC_PRETEND_GPU")
