"""The report and the explorer in headless Chromium. Screenshots are left in each test's folder."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import opal
from opal.audit import write_audit
from opal.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
expect.set_options(timeout=90_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


def test_the_report_pages_filters_and_keeps_names_as_text(page, class_folders, tmp_path):
    hostile = "<script><img src=x onerror=alert(1)>"
    photos = class_folders({hostile: 15, "=1+1": 15})
    model = opal.fit(photos, size=112)
    model.name_slots({0: "</script><b>beak"})
    predictions = write_report(model, photos, tmp_path / "out")
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.goto(Path(shutil.move(tmp_path / "out/report.html", tmp_path)).as_uri())

    expect(page.locator("article")).to_have_count(24)
    page.screenshot(path=tmp_path / "report.png")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("article")).to_have_count(6)
    page.get_by_label("Class").select_option(label=hostile)
    expect(page.locator("article")).to_have_count(
        int((predictions.label[~predictions.unfamiliar] == hostile).sum())
    )
    expect(page.locator("article").first).to_contain_text(hostile)
    expect(page.locator("article").first).to_contain_text("</script><b>beak")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)") and not trouble


def test_the_report_for_a_colleague(page, model, toy, tmp_path):
    (photos := tmp_path / "private-folder").mkdir()
    for name, index in [("Mésange.jpg", 15), ("other.jpg", 55)]:
        shutil.copy(toy.table.path[index], photos / name)
    Image.new("RGB", (99, 99), "grey").save(photos / "wall.png")
    (photos / "broken.jpg").write_text("no")
    with pytest.raises(opal.OpalError, match="broken.jpg"):
        write_report(model, [photos, toy.table.path[95]], tmp_path / "out")
    text = (tmp_path / "out/report.html").read_text()
    assert not any(folder in text for folder in ("private-folder", "toy_birds", tmp_path.name))

    page.goto((tmp_path / "out/report.html").as_uri())
    cards = page.locator("main article")
    expect(page.get_by_text("1 photo(s) could not be read")).to_be_visible()
    expect(page.get_by_text("includes small patches")).to_be_visible()
    page.get_by_label("Class").select_option(label="None of these")
    expect(cards).to_have_count(1)
    assert "wall.png" in cards.inner_text() and "%" not in cards.inner_text()
    page.get_by_label("Class").select_option(label="All classes")
    page.get_by_label("File name").fill("mesange")
    expect(cards).to_have_count(1)
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("File name")).to_have_value("mesange")
    expect(cards).to_have_count(1)
    cards.click()
    assert (
        page.locator("dialog .photo").bounding_box()["width"]
        > 1.5 * cards.locator(".photo").bounding_box()["width"]
    )
    page.screenshot(path=tmp_path / "enlarged.png")
    page.get_by_role("button", name="Close").click()
    assert page.pdf().count(b"/Subtype /Image") >= 16  # the photo and fifteen training patches

    page.set_viewport_size({"width": 360, "height": 800})
    page.screenshot(path=tmp_path / "phone.png")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (
        min(each.bounding_box()["height"] for each in page.locator("header :is(select, input, button)").all())
        >= 44
    )


def test_the_audit_page(page, class_folders, tmp_path):
    photos = class_folders({"<b>geai": 12, "mésange": 12})
    shutil.move(next(photos.glob("mésange/*")), photos / "<b>geai/misfiled.jpg")
    table = opal.load_data(photos).table.assign(split="train")
    page.goto(write_audit(opal.fit(table, size=112), tmp_path / "audit").as_uri())
    page.screenshot(path=tmp_path / "audit.png", full_page=True)
    expect(page.locator(".suspects article").first).to_contain_text("misfiled.jpg")
    expect(page.locator("table")).to_contain_text("<b>geai")
    page.get_by_label("Class").fill("mesange")
    expect(page.locator("tr:visible")).to_have_count(2)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.fixture
def lab(tmp_path, run):
    cell = nbformat.v4.new_code_cell(f"import opal\nopal.load({str(run)!r}).explore('toy')")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "explore.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=test",
    ]
    options += [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    private = {name: str(tmp_path / ".jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR")}
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=os.environ | private
    )
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.2)
    yield f"http://127.0.0.1:{port}/lab/tree/explore.ipynb?token=test"
    server.terminate()
    server.wait()


def test_the_explorer_in_jupyterlab(page, lab, toy, tmp_path):
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    cards, status = page.locator(".opal article"), page.locator(".widget-html-content")
    expect(status).to_contain_text(toy.classes[0])

    def choose(control, option):
        page.get_by_label(control, exact=True).select_option(label=option)

    choose("Class", toy.classes[3])
    expect(status).to_contain_text("bird_0073.jpg")
    page.get_by_role("button", name="Next").click()
    expect(status).to_contain_text("bird_0074.jpg")
    choose("Heat map", "box 1")
    expect(cards.last).to_contain_text(f"for {toy.classes[3]}")
    choose("Compare", "With its label")
    expect(cards).to_have_count(3)
    page.screenshot(path=tmp_path / "compare.png")
    choose("Show", "Mistakes")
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
        choose("Show", "Test photos")
        page.get_by_role("button", name="Next").click()
        expect(status).to_contain_text("labelled")

    page.set_viewport_size({"width": 683, "height": 1000})
    cards.first.locator(".tag").last.click()
    expect(page.locator(".box.rejected").first).to_be_visible()
    page.screenshot(path=tmp_path / "narrow.png")
    page.get_by_role("button", name="Refit without 1").click()
    expect(status).to_contain_text("Refitted", timeout=240_000)
