"""Labels as tools export them, and several sources as one data set."""

import json
import shutil

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import opal
from opal.data.splits import plan_splits
from opal.report import write_report

ROWS = [("a", "Cat"), ("b", "Dog"), ("c", "Dog")]
EXPORTS = {
    "Hugging Face": ("file_name,label", "images/{0}.jpg,{1}", {}),
    "Roboflow": ("filename, Cat, Dog", "{0}.jpg, {2}, {3}", {}),
    "ISIC": ("image,Cat,Dog", "{0},{2}.0,{3}.0", {}),
    "Kaggle": ("id,breed", "{0},{1}", {"path_column": "id", "label_column": "Breed"}),
    "Label Studio": ("annotator,choice,image", "1,{1},/data/upload/7/{0}.jpg", {"label_column": "choice"}),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for name, _ in ROWS:
        Image.new("RGB", (8, 8)).save(tmp_path / "images" / f"{name}.jpg")
    return tmp_path


def assert_read(photos, folder):
    expected = [[str(folder / "images" / f"{name}.jpg"), label] for name, label in ROWS]
    assert photos.table[["path", "label"]].values.tolist() == expected


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_is_read(folder, tool):
    header, row, columns = EXPORTS[tool]
    lines = [row.format(name, label, int(label == "Cat"), int(label == "Dog")) for name, label in ROWS]
    (folder / "labels.csv").write_text("\n".join([header, *lines]))
    assert_read(opal.load_data(folder / "labels.csv", **columns), folder)
    if columns:
        with pytest.raises(opal.OpalError, match=f"It has: {header.replace(',', ', ')}. Name yours"):
            opal.load_data(folder / "labels.csv")


def test_a_folder_without_classes_points_to_its_table(folder):
    (folder / "labels.csv").write_text("path,label")
    with pytest.raises(opal.OpalError, match="labels.csv has the labels"):
        opal.load_data(folder)


def test_json_lines_are_read_and_other_formats_are_named(folder):
    lines = [json.dumps({"file_name": f"{name}.jpg", "label": label}) for name, label in ROWS]
    for name in ("metadata.jsonl", "project.json"):
        (folder / name).write_text("\n".join(lines))
    assert_read(opal.load_data(folder / "metadata.jsonl"), folder)
    with pytest.raises(opal.OpalError, match="is JSON"):
        opal.load_data(folder / "project.json")


def test_a_missing_photo_is_not_replaced_by_a_namesake(folder):
    shutil.copy(folder / "images/a.jpg", folder)
    (folder / "labels.csv").write_text("path,label\na.jpg,Cat\nb.jpg,Dog")
    assert opal.load_data(folder / "labels.csv").table.path[1] == str(folder / "b.jpg")


def test_a_spreadsheets_debris_is_no_class(folder, capsys):
    (folder / "labels.csv").write_text("path,label\na,1\n\ufeffpath,label\nb,1.0\u200b\nc,?\n", "utf-8")
    assert opal.load_data(folder / "labels.csv").classes == ["1", "?"]
    assert "Reading '?' as a class" in capsys.readouterr().err
    (folder / "labels.csv").write_text("path,label\na,cat\nb,#REF!\n")
    with pytest.raises(opal.OpalError, match="Row 3 .*error"):
        opal.load_data(folder / "labels.csv")


def test_keypoints_come_in_pairs_of_columns(folder):
    (folder / "labels.csv").write_text(
        "path,label,beak_x,beak_y,name_x,name_y\na,Cat,3,4.5,p,q\nb,Dog,,,p,q\n"
    )
    photos = opal.load_data(folder / "labels.csv")
    assert photos.part_names == ("beak",) and photos.table.keypoints[0].tolist() == [[3, 4.5]]
    assert pd.isna(photos.table.keypoints[1]).all()


def test_a_list_of_sources_keeps_a_given_split_and_splits_the_rest(toy, class_folders):
    more = class_folders({"jay": 10, "owl": 10})  # these are toy birds too, of which 8 are test photos
    Image.new("RGB", (40, 40), "red").save(more / "jay/new.png")
    table = plan_splits(opal.load_data([toy, more, more]).checked(), 5).table
    assert len(table) == 141 and len(set(table.label)) == 8
    assert table.groupby("hash").split.nunique().max() == 1 and (table.split == "test").sum() == 48


@given(st.text(st.characters(exclude_characters="/\0", exclude_categories=["Cs"]), min_size=1, max_size=50))
@example("~nobody-of-this-name")
@example("caf\udce9")
@example("é" * 125)
@example("$\\frac{a\n[*]%s")
def test_no_legal_file_name_crashes(quick_model, toy, tmp_path_factory, stem):
    folder = tmp_path_factory.mktemp("names")
    photo = shutil.copy(toy.table.path[0], folder / f"{stem}.jpg")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        table = pd.DataFrame({"path": [photo.name], "label": "a"}, dtype=object)
        assert (
            len(quick_model.predict(photo.name))
            == len(quick_model.predict(opal.load_data(table).checked()))
            == 1
        )
        assert len(write_report(quick_model, photo.name, "report")) == 1
