import io

import pandas as pd
import pytest

import opal
from opal.report import write_report

ROWS = [["path", "label", "x0", "y0", "x1", "y1"], ["a/1.jpg", "None", "1.5", "2", "30", "40"]]
ROWS += [
    ["a/2.jpg", "NA", "", "", "", ""],
    ["é/3.jpg", "007", "0", "0", "9", "9"],
    ["4.jpg", "mésange", "0", "0", "9", "9"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").encode(),
        ("sep=,\nMy birds,,,,,\n\n" + CLEAN + ",,,,,\n\n").encode(),
        CLEAN.replace("/", "\\").replace(",", " , ").replace("path", "Path").encode(),
        "".join(",".join(f'"{cell}"' for cell in ["", *row, ""]) + "\n" for row in ROWS).encode(),
    ],
)
def test_a_csv_as_spreadsheets_save_it(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content)
    photos = opal.load_data(tmp_path / "labels.csv")
    assert list(photos.table.label) == ["None", "NA", "007", "mésange"]
    assert list(photos.table.path) == [str(tmp_path / row[0]) for row in ROWS[1:]]
    assert photos.boxes(crop=True)[:2] == [(1.5, 2, 30, 40), None]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("b.jpg,jay,0.1,0.2,0.8,0.9", "Row 6 .*shares"),
        ("b.jpg,jay,1,2,wide,9", "Row 6 .*four numbers"),
        ("b.jpg,jay,50,50,20,20", "Row 6 .*far corner"),
        ("b.jpg,,1,2,8,9", "Row 6 .*no label"),
        (",jay,1,2,8,9", "Row 6 .*no path"),
        ("b.jpg,jay,1,2,8,9,extra", "line 6"),
    ],
)
def test_a_bad_cell_is_named_by_its_row(tmp_path, row, complaint):
    (tmp_path / "labels.csv").write_text(CLEAN + row)
    with pytest.raises(opal.OpalError, match=complaint):
        opal.load_data(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ({"path": [1, 2]}, "not a file's name"),
        ({"Label": 1}, "more than one column"),
        ({"split": pd.Categorical(["train", None])}, "Row 1 .*no split"),
        ({"label": pd.read_csv(io.StringIO("label\nNone\njay")).label}, "keep_default_na"),
    ],
)
def test_an_odd_dataframe_gets_a_message(columns, complaint):
    with pytest.raises(opal.OpalError, match=complaint):
        opal.load_data(pd.DataFrame({"path": ["a", "b"], "label": "jay"}).assign(**columns))


def test_no_error_lists_more_than_twenty_files():
    with pytest.raises(opal.OpalError, match="and 480 more") as error:
        opal.fit(
            pd.DataFrame({"path": [f"{number}.jpg" for number in range(500)], "label": ["a", "b"] * 250})
        )
    assert str(error.value).count(".jpg") == 20


def test_predict_and_explain_take_what_fit_takes(toy, small, tmp_path):
    model = opal.fit(toy, crop=True, **small)
    table = toy.table[["path", "label", "x0", "y0", "x1", "y1"]][15::40]
    table.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    boxes = toy.boxes(crop=True)[15::40]
    expected = model.predict(table.path, boxes)
    assert list(expected.index) == [15, 55, 95] and list(expected.file) == list(table.path)
    assert model.predict(table).equals(expected)
    for data in (tmp_path / "new.csv", opal.load_data(table)):
        assert model.predict(data).equals(expected.reset_index(drop=True))
        assert [why.photo.region for why in model.explain(data)] == boxes
    assert list(write_report(model, [tmp_path / "new.csv"], tmp_path / "out").confidence) == pytest.approx(
        list(expected.confidence), abs=1e-4
    )
    assert len(model.predict("toy")) == 120


def test_a_fold_column_of_split_names_and_blanks_from_r():
    table = opal.load_data(
        pd.DataFrame({"path": ["a", "b"], "label": "jay", "fold": ["Train", "test"], "group": "NA"})
    ).table
    assert list(table.split) == ["train", "test"] and table.group.isna().all()
