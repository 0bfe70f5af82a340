import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import opal

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
ROOT = Path(__file__).resolve().parent.parent


def pytest_configure(config):
    """Give the session its own data and cache folders. Its workers and their subprocesses inherit them."""
    if not hasattr(config, "workerinput"):
        scratch = tempfile.mkdtemp(prefix="opal-tests-")
        os.environ.update(OPAL_DATA=f"{scratch}/data", OPAL_CACHE=f"{scratch}/cache", TQDM_DISABLE="1")
        config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))


@pytest.fixture(scope="session")
def shared():
    """Real photos and reference numbers that cannot be committed."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def small():
    """Settings for a run that takes a second."""
    return {"backbone": "convnext_atto.d2_in1k", "size": 64}


@pytest.fixture(scope="session")
def toy():
    return opal.load_data("toy")


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run of the default recipe. Copy it before changing it."""
    return opal.fit("toy", tmp_path_factory.mktemp("run")).folder


@pytest.fixture(scope="session")
def model(run):
    return opal.load(run)


@pytest.fixture
def class_folders(tmp_path, toy):
    """Makes a folder for each name, with so many toy birds of one species in it."""

    def make(counts, under="photos", skip=0):
        for species, (name, count) in zip(toy.classes[::2] + toy.classes[1::2], counts.items()):
            (tmp_path / under / name).mkdir(parents=True)
            for path in toy.table.path[toy.table.label == species][skip : skip + count]:
                shutil.copy(path, tmp_path / under / name)
        return tmp_path / under

    return make


@pytest.fixture(scope="session")
def quick_model(toy, small):
    """For tests that need some model, however poor."""
    return opal.fit(toy, recipe="random-start", epochs=1, **small)
