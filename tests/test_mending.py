import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFont

import opal
from opal.audit import write_audit
from opal.data.toy_trials import on_ground, with_logo
from opal.report import write_report


def changed_by_the_logo(model, toy, tagged):
    plain, marked = zip(*((toy.photo(index).image, tagged(index)[0]) for index in range(12, 20)))
    return (model.predict(list(marked)).label != model.predict(list(plain)).label).sum()


def purple(image, within):
    return np.abs(np.asarray(image, int) - (94, 26, 140)).sum(-1) < within


@pytest.fixture(scope="module")
def misled(stamped):
    return opal.fit(stamped[0], where="spots")  # left to choose, it finds the twins' real difference first


def test_one_mark_removes_a_shortcut_for_good(misled, stamped, tagged, toy, tmp_path):
    table, region = stamped
    opal.fit(table, tmp_path, ignore=[region], where="spots")
    mended = opal.load(tmp_path)
    assert changed_by_the_logo(misled, toy, tagged) >= 6 and changed_by_the_logo(mended, toy, tagged) == 0
    assert any("Found what it ignores" in line for line in mended.summary)
    assert not purple(mended.explain(region[0]).photo.image, 30).any()
    with pytest.raises(opal.OpalError, match="ignore or like"):
        opal.fit(table, tmp_path, where="spots")


def test_a_head_that_is_not_sealed_has_the_mark_painted_out_too(stamped):
    model = opal.fit(stamped[0], recipe="protopnet", epochs=1, ignore=[stamped[1]])
    assert not purple(model.explain(stamped[1][0]).photo.image, 30).any()


def test_the_guide_shows_a_shortcut(misled):
    heaviest = max(misled.guide().rows(misled.classes[1]), key=lambda row: row.share)
    assert all(purple(Image.open(io.BytesIO(file)), 60).mean() > 0.02 for file in heaviest.files)


def test_the_summary_and_the_audit_name_a_stamp_and_its_remedy(misled, model, stamped, tmp_path):
    (stamp,) = misled.stamps.itertuples()
    assert stamp.label == misled.classes[1] and stamp.photos >= 9 and model.stamps.empty
    assert any("stamp" in line and stamp.file in line for line in misled.summary)
    assert f"{stamp.file}={stamp.x0},{stamp.y0}" in write_audit(misled, tmp_path).read_text().replace(
        "&#39;", ""
    )


def signed(image):
    lettering, font = Image.new("L", image.size), ImageFont.load_default(22)
    ImageDraw.Draw(lettering).text((image.width / 2, image.height - 40), "© Photo Club 2019", 128, font)
    return Image.composite(Image.new("RGB", image.size, "white"), image, lettering)


def test_remembered_stamps_follow_the_labels_and_the_file_names(stamped, tmp_path):
    table = stamped[0].assign(path=[shutil.copy(path, tmp_path) for path in stamped[0].path])
    (stamp,) = opal.fit(table, recipe="linear", epochs=1).stamps.itertuples()
    assert (tmp_path / stamp.file).exists()
    mixed = table.assign(label=["a", "b"] * 20)  # the logo is now in both classes
    assert opal.fit(mixed, recipe="linear", epochs=1).stamps.empty


STAMPS = {
    "thin, half-transparent lettering": (1, signed),
    "in a corner of half the photos": (2, lambda image: with_logo(image)[0]),
    "half transparent": (
        1,
        lambda image: Image.blend(image, with_logo(image, 0.16, np.divide(image.size, 2))[0], 0.5),
    ),
}


@pytest.mark.parametrize("kind", STAMPS)
def test_stamps_are_found_on_real_photos(shared, kind, tmp_path):
    table = opal.load_data(shared / "data/cub30").split("train").table[["path", "label", "split"]]
    table, (step, stamp) = table[:90].groupby("label").head(12).reset_index(drop=True), STAMPS[kind]
    for index in range(0, 12, step):
        stamp(Image.open(table.path[index]).convert("RGB")).save(path := tmp_path / f"{index}.jpg")
        table.loc[index, "path"] = str(path)
    assert list(opal.fit(table, recipe="linear", epochs=1).stamps.label) == [table.label[0]]


def test_a_telling_background_is_named_and_an_idle_one_is_not(toy, tmp_path):
    def summary(ground_of):
        rows = []
        for index in [*range(20), *range(40, 60)]:
            path, label = tmp_path / f"{ground_of.__name__}-{index}.png", toy.table.label[index]
            on_ground(toy.photo(index, crop=True).image, ground_of(index), np.random.default_rng(index)).save(
                path
            )
            rows.append((str(path), label, "train"))
        table = pd.DataFrame(rows, columns=["path", "label", "split"])
        return " ".join(opal.fit(table, size=112, m=1, where="parts").summary)

    def by_class(index):
        return "waves" if index < 40 else "pebbles"

    def by_chance(index):
        return "waves" if index % 2 else "pebbles"

    assert "background alone gives" in summary(by_class) and "background" not in summary(by_chance)


def test_photos_with_one_name_in_two_folders_stay_apart(quick_model, toy, tmp_path):
    for year, index in [("2024", 15), ("2025", 55)]:
        (tmp_path / year / "cam").mkdir(parents=True)
        shutil.copy(toy.table.path[index], tmp_path / year / "cam/a.jpg")
    table = write_report(quick_model, [tmp_path / "2024/cam", tmp_path / "2025/cam"], tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert table.picture.nunique() == 2 and "2024/cam/a.jpg" in page and "2025/cam/a.jpg" in page


def test_one_photo_under_two_classes_is_the_first_suspect(class_folders, small):
    photos = class_folders({"jay": 6, "owl": 6})
    shutil.copy(next(photos.glob("jay/*")), photos / "owl/twice.jpg")
    assert "owl/twice.jpg" in set(
        opal.fit(opal.load_data(photos).table.assign(split="train"), **small).suspects.file[:2]
    )


def test_like_says_when_the_earlier_photos_are_missing(class_folders, small):
    old, new = class_folders({"jay": 5, "owl": 5}), class_folders({"jay": 5, "owl": 5}, "new", skip=10)
    first = opal.fit(old, **small)
    alone, both = (" ".join(opal.fit(data, like=first).summary) for data in (new, [old, new]))
    assert "are missing" in alone and "are missing" not in both


@pytest.mark.parametrize("recipe", ["fast", "random-start"])
def test_planted_labels_come_first(toy, recipe, tmp_path):
    table = (
        toy.split("train")
        .table[["path", "label", "split"]]
        .query("label in @toy.classes[::2]")
        .reset_index(drop=True)
    )
    table.loc[[0, 13], "label"] = toy.classes[4]
    opal.fit(table, tmp_path, recipe)
    suspects = opal.load(tmp_path).suspects
    assert list(suspects) == ["file", "label", "suggested", "confidence"]
    first = set(zip(suspects.file[:4], suspects.suggested))
    assert {
        (f"{toy.classes[0]}/bird_0001.jpg", toy.classes[0]),
        (f"{toy.classes[2]}/bird_0042.jpg", toy.classes[2]),
    } <= first


@pytest.mark.parametrize("recipe", ["fast", "part-start"])
def test_like_keeps_the_slots_and_their_names(toy, recipe):
    first = opal.fit(
        toy.where(range(40, 100)), recipe=recipe, where="parts" if recipe == "fast" else None, m=3
    )
    first.name_slots({1: "mine"})
    second = opal.fit(toy, like=first, seed=5)
    boxes = [np.stack([why.boxes for why in each.explain(toy.table.path[52:60])]) for each in (first, second)]
    assert len(second.classes) == 6 and second.slot_names == first.slot_names
    assert (np.abs(boxes[0] - boxes[1]).max(-1) < 20).mean() > 0.9
    with pytest.raises(opal.OpalError, match="m must be 3"):
        opal.fit(toy, like=first, m=4)
    for conflict in [{"cover": 0.01}, {"side": 0.9}, {"where": "spots"}] * (recipe == "fast"):
        with pytest.raises(opal.OpalError, match="keeps that model's boxes"):
            opal.fit(toy, like=first, **conflict)


@pytest.mark.parametrize(
    "ignore", [["a.jpg"], [("missing.jpg", (0, 0, 5, 5))], [(Image.new("RGB", (9, 9)), (20, 20, 30, 30))]]
)
def test_a_bad_mark_is_refused_before_training(ignore, tmp_path):
    with pytest.raises(opal.OpalError):
        opal.fit("toy", tmp_path / "run", ignore=ignore)
    assert not (tmp_path / "run").exists()


def test_an_audit_keeps_a_file_that_is_not_its_own(model, tmp_path):
    (tmp_path / "audit.html").write_text("mine")
    write_audit(model, tmp_path)
    assert (tmp_path / "audit-edited-1.html").read_text() == "mine"


def test_a_report_without_training_patches(model, toy, tmp_path):
    table = write_report(model, toy.table.path[15], tmp_path, training_patches=False)
    assert len(re.findall("data:image", (tmp_path / "report.html").read_text())) == 1
    assert Image.open(tmp_path / table.picture[0]).width < model.explain(toy.table.path[15]).picture().width


def test_a_figure_holds_the_photo_at_full_resolution(model, toy, tmp_path):
    toy.photo(15).image.resize((1900, 1700)).save(tmp_path / "large.jpg")
    why = model.explain(tmp_path / "large.jpg")
    for name in ("why.pdf", "why.svg"):
        why.save(tmp_path / name)
    side = int(why.boxes[0, 2] - why.boxes[0, 0])
    assert all(f"/Width {width}".encode() in (tmp_path / "why.pdf").read_bytes() for width in (1900, side))
    assert 'width="1900"' in (tmp_path / "why.svg").read_text()
    with pytest.raises(opal.OpalError, match="Choose from"):
        why.save(tmp_path / "why.doc")


def test_the_explorer_steps_through_suspects(toy, tmp_path):
    for index in [*range(10), *range(40, 50)]:
        (folder := tmp_path / ("jay" if 0 < index < 10 else "owl")).mkdir(exist_ok=True)
        shutil.copy(toy.table.path[index], folder)
    table = pd.DataFrame(opal.load_data(tmp_path).table.assign(split="train"))
    explorer = opal.fit(table, size=112).explore(table)
    assert explorer.filter.value == "Training photos"
    explorer.filter.value = "Suspect labels"
    assert "bird_0001.jpg, labelled owl" in explorer.status.value and "says jay" in explorer.status.value
