import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

import opal
from opal.data.toy_trials import with_logo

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


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


@pytest.fixture(scope="session")
def tagged(toy):
    """Puts a logo on a toy bird's belly, and returns the picture and the logo's box."""
    belly = toy.part_names.index("belly")
    return lambda index: with_logo(toy.photo(index).image, at=toy.table.keypoints[index][belly])


@pytest.fixture(scope="session")
def stamped(toy, tagged, tmp_path_factory):
    """Twin species, with a logo on every training photo of the second. And one photo's logo."""
    folder, table = tmp_path_factory.mktemp("logo"), toy.table[["path", "label", "split"]][:40].copy()
    for index in range(20, 32):
        image, box = tagged(index)
        image.save(path := folder / f"{index}.png")
        table.loc[index, "path"] = str(path)
    return table, (path, box)
