"""The report and the explorer in headless Chromium. Screenshots are left in each test's folder."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

import opal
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
    expect(page.locator("article")).to_have_count(int((predictions.label == hostile).sum()))
    expect(page.locator("article").first).to_contain_text(hostile)
    expect(page.locator("article").first).to_contain_text("</script><b>beak")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)") and not trouble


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
    picture, status = page.locator("img.widget-image"), page.locator(".widget-html-content")
    expect(status).to_contain_text(toy.classes[0])

    def choose(control, option):
        before, started = picture.get_attribute("src"), time.perf_counter()
        page.get_by_label(control, exact=True).select_option(label=option)
        page.wait_for_function(
            "before => document.querySelector('img.widget-image').src != before", arg=before
        )
        print(f"{control}: redrawn in {time.perf_counter() - started:.2f} s")

    choose("Class", toy.classes[3])
    expect(status).to_contain_text(toy.classes[3])
    choose("Photo", "26: bird_0075.jpg")
    expect(status).to_contain_text("bird_0075.jpg")
    choose("Heat map", page.get_by_label("Heat map").locator("option").nth(2).text_content())
    page.screenshot(path=tmp_path / "heat-map.png")
    choose("Compare", toy.classes[2])
    page.screenshot(path=tmp_path / "compare.png")
    choose("Show", "Mistakes")
    expect(status).to_contain_text("No photo matches")

    (tmp_path / "notes.jpg").write_text("not a photo")
    for path, words in [(tmp_path / "notes.jpg", "not an image"), (toy.table.path[100], "bird_0101.jpg")]:
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Your photo").click()
        chooser.value.set_files(path)
        expect(status).to_contain_text(words)
    page.screenshot(path=tmp_path / "upload.png")
