"""The report and the audit in headless Chromium. Screenshots are left in each test's folder."""

import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import opal
from opal.audit import write_audit
from opal.report import write_report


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
    expect(page.locator("footer")).to_contain_text("of 30")
    page.screenshot(path=tmp_path / "report.png")
    page.get_by_role("button", name="Next").first.click()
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
    boxes = len(model.slot_names)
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
    cards.press("Enter")
    assert (
        page.locator("dialog .photo").bounding_box()["width"]
        > 1.5 * cards.locator(".photo").bounding_box()["width"]
    )
    page.screenshot(path=tmp_path / "enlarged.png")
    page.get_by_role("button", name="Close").click()
    assert page.pdf().count(b"/Subtype /Image") >= 1 + 3 * boxes  # the photo and its training patches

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
    page.locator("button.example:visible").first.click()
    expect(page.locator("dialog")).to_contain_text("--ignore")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
