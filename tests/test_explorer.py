"""The explorer in a real JupyterLab, in headless Chromium. Screenshots are left in each test's folder."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import opal
from opal.pages.mending import Mending

CONTRAST = """element => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => (v / 255) ** 2.2)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  let behind = element;
  while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)") behind = behind.parentElement;
  const ratio = light(getComputedStyle(element).color) / light(getComputedStyle(behind).backgroundColor);
  return Math.max(ratio, 1 / ratio);
}"""


@contextmanager
def jupyter(program, folder, *options):
    """Yields the address of a server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options += (
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=test",
    )
    private = {name: str(folder / ".jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR")}
    server = subprocess.Popen([sys.executable, "-m", program, *options], cwd=folder, env=os.environ | private)
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.2)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def write_notebook(folder, source):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cell = nbformat.v4.new_code_cell(f"import opal\n{source}")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), folder / "explore.ipynb")


@pytest.fixture
def run_in_lab(page, tmp_path):
    """Runs one cell, in the dark theme."""
    theme = tmp_path / ".jupyter/lab/user-settings/@jupyterlab/apputils-extension/themes.jupyterlab-settings"
    theme.parent.mkdir(parents=True)
    theme.write_text('{"theme": "JupyterLab Dark"}')
    offline = [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]

    def run(source):
        write_notebook(tmp_path, source)
        page.goto(f"{address}/lab/tree/explore.ipynb?token=test")
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")

    with jupyter("jupyterlab", tmp_path, *offline) as address:
        yield run


def choose(page, control, option):
    page.get_by_label(control, exact=True).select_option(label=option)


def test_browsing_and_uploading(page, run_in_lab, run, toy, tmp_path):
    run_in_lab(f"opal.load({str(run)!r}).explore('toy')")
    cards, status = page.locator(".opal article"), page.locator(".widget-html-content").last
    expect(status).to_contain_text(toy.classes[0])

    choose(page, "Class", toy.classes[3])
    expect(status).to_contain_text("bird_0073.jpg")
    page.get_by_role("button", name="Next").click()
    expect(status).to_contain_text("bird_0074.jpg")
    choose(page, "Heat map", "box 0")
    expect(cards.last).to_contain_text(f"for {toy.classes[3]}")
    choose(page, "Compare", "With its label")
    expect(cards).to_have_count(3)
    page.screenshot(path=tmp_path / "compare.png")
    choose(page, "Show", "Stamps")
    expect(status).to_contain_text("No photo matches")

    (tmp_path / "notes.jpg").write_text("not a photo")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(2100, 2100, 3), dtype=np.uint8)).save(
        tmp_path / "large.bmp"
    )
    uploads = [
        ("large.bmp", "large.bmp"),
        ("notes.jpg", "not an image"),
        (toy.table.path[100], "bird_0101.jpg"),
    ]
    for path, words in [*uploads, uploads[-1]]:
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Your photo").click()
        chooser.value.set_files(tmp_path / path)
        expect(status).to_contain_text(words)
        if path == "large.bmp":
            expect(cards.first).to_contain_text("None of these?")
            cards.first.locator(".tag").first.click()
            expect(page.locator(".box.rejected").first).to_be_visible()
            page.get_by_role("button", name="Take back").click()
            expect(page.locator(".box.rejected")).to_have_count(0)
        choose(page, "Show", "Test photos")
        page.get_by_role("button", name="Next").click()
        expect(status).to_contain_text("labelled")

    assert page.get_attribute("body", "data-jp-theme-light") == "false"
    for text in page.locator(".opal :is(h2, .legend, .legend div:last-child, .aside)").all():
        assert text.evaluate(CONTRAST) >= 4.5


def test_mending_a_label_and_a_stamp_from_start_to_finish(page, run_in_lab, stamped, tagged, toy, tmp_path):
    table = stamped[0].copy()
    table.loc[3, "label"] = toy.classes[1]
    table.to_csv(tmp_path / "birds.csv", index=False)
    run_in_lab("opal.fit('birds.csv').explore('birds.csv')")
    card, said = page.locator(".opal article").first, page.locator(".jp-OutputArea")
    expect(card).to_be_visible(timeout=240_000)
    expect(said).to_contain_text("may be recognised by a stamp")
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    choose(page, "Show", "Suspect labels")
    expect(said).to_contain_text("A model that never saw it")
    menu = page.get_by_label("Photo", exact=True)
    menu.select_option(menu.locator("option", has_text="bird_0004.jpg").get_attribute("value"))
    expect(said).to_contain_text("bird_0004.jpg, labelled 002")
    choose(page, "Label", toy.classes[0])
    expect(said).to_contain_text("1 label(s) corrected")
    card.locator(".tag").first.click()
    expect(page.locator(".box.rejected").first).to_be_visible()
    page.get_by_role("button", name="Take back").click()
    expect(page.locator(".box.rejected")).to_have_count(0)

    choose(page, "Show", "Guide")
    page.locator(".guide [data-photo]").first.click()
    expect(card).to_be_visible()
    choose(page, "Show", "Stamps")
    page.get_by_role("button", name="Ignore this stamp").click()
    expect(said).to_contain_text("Rejected:")
    page.screenshot(path=tmp_path / "rejected.png")
    page.get_by_role("button", name="Refit").click()
    expect(said).to_contain_text("held-out test photos", timeout=240_000)
    page.get_by_role("button", name="Save", exact=True).last.click()
    expect(said).to_contain_text("Saved.")

    mended = opal.load(tmp_path / "runs/mended")
    assert (
        list(mended.photos.label)
        == list(stamped[0].label)
        == list(pd.read_csv(tmp_path / "corrected-labels.csv").label)
    )
    assert pd.read_csv(tmp_path / "birds.csv").label[3] == toy.classes[1] and mended.stamps.empty
    assert set(mended.predict([tagged(n)[0] for n in range(12, 20)]).label) == {toy.classes[0]}
    assert all(why.painted for why in mended.explain(list(table.path[20:32])))


@pytest.mark.skipif(not find_spec("nbclassic"), reason="`make colab` runs it")
def test_the_explorer_with_ipywidgets_7(page, run, toy, tmp_path):
    """JupyterLab 4 cannot draw that version's widgets, so this takes the classic notebook."""
    write_notebook(tmp_path, f"opal.load({str(run)!r}).explore('toy')")
    with jupyter("nbclassic", tmp_path) as address:
        page.goto(f"{address}/nbclassic/notebooks/explore.ipynb?token=test")
        expect(page.locator(".kernel_idle_icon")).to_be_visible()
        page.locator(".CodeMirror").first.click()
        page.keyboard.press("Control+Enter")
        expect(page.locator(".opal article").first).to_contain_text(toy.classes[0])
        choose(page, "Class", toy.classes[3])
        expect(page.locator(".opal article").first).to_contain_text(toy.classes[3])
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Your photo").click()
        chooser.value.set_files(toy.table.path[100])
        expect(page.locator(".opal article").first).to_contain_text(toy.classes[5])
        page.screenshot(path=tmp_path / "classic.png")


def test_a_table_with_named_columns_is_read_again_for_a_refit(toy, small, tmp_path):
    table = toy.table[["path", "label", "split"]][:40].rename(columns={"label": "dx"})
    table.to_csv(tmp_path / "birds.csv", index=False)
    data = opal.load_data(tmp_path / "birds.csv", label_column="dx")
    mending = Mending(opal.fit(data, recipe="random-start", epochs=1, **small), data)
    table.loc[0, "dx"] = toy.classes[1]
    table.to_csv(tmp_path / "birds.csv", index=False)
    mending.refit()
    assert (mending.model.photos.label == toy.classes[1]).sum() == 21


def test_an_interrupted_refit_keeps_the_model_and_the_changes(quick_model, toy, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    explorer = quick_model.explore(toy)
    explorer.reject(0, 0)
    monkeypatch.setattr(Mending, "refit", interrupt)
    explorer.refit()
    assert "Interrupted" in explorer.outcome.value and not explorer.refit_button.disabled
    assert explorer.model is quick_model and len(explorer.ignore) == 1


def test_test_photos_are_classified_only_when_a_list_needs_it(model, toy):
    table = toy.table[["path", "label", "split"]].copy()
    table.loc[table.path == toy.table.path[55], "label"] = toy.classes[0]
    explorer = model.explore(table)
    assert len(explorer.photos) == 48 and explorer.photos.predicted.isna().all()
    explorer.filter.value = "Mistakes"
    assert toy.table.path[55] in set(explorer.photos.path) and len(explorer.photos) < 5
    assert explorer.truth != explorer.why.label
