import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import opal
from opal.audit import write_audit
from opal.data.toy_trials import with_logo
from opal.report import write_report


def tagged(toy, index):
    return with_logo(toy.photo(index).image, at=toy.table.keypoints[index][toy.part_names.index("belly")])


@pytest.fixture(scope="module")
def stamped(toy, tmp_path_factory):
    """Twin species, with a logo on every training photo of the second. And one mark."""
    folder, table = tmp_path_factory.mktemp("logo"), toy.table[["path", "label", "split"]][:40].copy()
    for index in range(20, 32):
        image, box = tagged(toy, index)
        image.save(path := folder / f"{index}.png")
        table.loc[index, "path"] = str(path)
    return table, (path, box)


def turned(model, toy):
    birds = [toy.photo(index).image for index in range(12, 20)]
    return (
        model.predict([tagged(toy, index)[0] for index in range(12, 20)]).label != model.predict(birds).label
    ).sum()


@pytest.mark.parametrize("settings", [{"m": 2}, {"recipe": "protopnet", "epochs": 3}])
def test_one_mark_removes_a_shortcut_for_good(stamped, toy, settings, tmp_path):
    table, mark = stamped
    opal.fit(table, tmp_path, ignore=[mark], **settings)
    mended = opal.load(tmp_path)
    plain = turned(opal.fit(table, **settings), toy)
    most = 1 if mended.recipe.head == "second-look" else plain - 1  # any other head sees the paint from afar
    assert turned(mended, toy) <= most < plain
    assert any("Ignores marked regions" in line for line in mended.summary)
    purple = np.abs(np.asarray(mended.explain(mark[0]).photo.image, int) - (94, 26, 140)).sum(-1) < 30
    assert not purple.any() and opal.fit(table, like=mended, epochs=1).network.eraser is not None
    with pytest.raises(opal.OpalError, match="ignore or like"):
        opal.fit(table, tmp_path, **settings)


def test_the_guide_shows_a_shortcut(stamped):
    model = opal.fit(stamped[0], m=2)
    for file in model.guide().rows(model.classes[1])[0].files:
        assert (
            np.abs(np.asarray(Image.open(io.BytesIO(file)), int) - (94, 26, 140)).sum(-1) < 60
        ).mean() > 0.02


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
