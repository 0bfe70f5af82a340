import shutil
import sys
import unicodedata

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import opal
from opal.data.image_set import ImageSet
from opal.data.splits import plan_splits
from opal.report import write_report

THREE = {"jay": 6, "owl": 6, "wren": 6}


def contents(folder):
    return plan_splits(opal.load_data(folder).checked()).table[["label", "split", "hash"]]


def add_clutter(root):
    photo = next(root.rglob("*.[jJ][pP][gG]"))
    for parent in [root, photo.parent.parent, photo.parent]:
        for name in [".ipynb_checkpoints", "__MACOSX"]:
            (parent / name).mkdir(exist_ok=True)
            shutil.copy(photo, parent / name)
        for name in [".DS_Store", "._bird.jpg", "Thumbs.db", "notes.txt", "README", "counts.xlsx"]:
            (parent / name).write_bytes(b"\0\5\26\7 not a photo")


def nest(root):
    for number, photo in enumerate(list(root.rglob("*.jpg"))):
        (photo.parent / f"day {number % 2}" / "raw").mkdir(parents=True, exist_ok=True)
        photo.rename(photo.parent / f"day {number % 2}" / "raw" / photo.name)


def rename(root):
    for number, photo in enumerate(list(root.rglob("*.jpg"))):
        photo.rename(photo.with_name(f"{99 - number} 鳥 птица é{['.JPG', '.Jpeg', '.png', ''][number % 4]}"))


def convert(root):
    for number, photo in enumerate(list(root.rglob("*.jpg"))):
        Image.open(photo).save(photo.with_suffix([".png", ".tif", ".webp"][number % 3]), lossless=True)
        photo.unlink()


def link_back(root):
    (next(root.rglob("*.jpg")).parent / "up").symlink_to(root)


@pytest.mark.parametrize("spoil", [add_clutter, nest, rename, convert, link_back])
@pytest.mark.parametrize("under", ["photos", "photos/train"])
def test_real_folders_read_like_the_clean_one(class_folders, tmp_path, spoil, under):
    class_folders(THREE, under)
    clean = contents(tmp_path / "photos")
    spoil(tmp_path / "photos")
    assert contents(tmp_path / "photos").equals(clean)


def test_a_messy_folder_trains_the_same_weights(class_folders, small):
    folder = class_folders(THREE)
    clean = opal.fit(folder, **small)
    for spoil in (nest, rename, add_clutter):
        spoil(folder)
    assert torch.equal(opal.fit(folder, **small).network.head.weights, clean.network.head.weights)


@pytest.mark.parametrize("names", [("Train", "valid", "TEST"), ("training", "Validation", "Testing")])
def test_split_spellings(class_folders, tmp_path, names):
    for skip, name in enumerate(names):
        class_folders({"jay": 1, "owl": 1}, f"photos/{name}", skip)
    assert opal.load_data(tmp_path / "photos").table.split.value_counts().to_dict() == {
        "train": 2,
        "val": 2,
        "test": 2,
    }


def test_labels_are_matched_by_name(class_folders, tmp_path, small):
    class_folders({"geai": 10, "hibou": 10, "mésange": 10}, "photos/train")
    tests = class_folders({"geai": 4, "hibou": 4, "mésange": 4}, "photos/test", skip=10)
    shutil.rmtree(tests / "geai")
    (tests / "mésange").rename(tests / unicodedata.normalize("NFD", "mésange"))
    model = opal.fit(tmp_path / "photos", size=112)
    scores = opal.evaluate(model, tmp_path / "photos")
    assert scores["accuracy"] > 80 and scores.confusion().sum(axis=1).tolist() == [0, 4, 4]
    assert opal.evaluate(model, opal.load_data(tests).table[::-1]) == scores

    (tests / "hibou").rename(tests / "dodo")
    assert opal.evaluate(model, tests)["strangers"] == 4
    with pytest.raises(opal.OpalError, match="'dodo'"):
        opal.fit(tmp_path / "photos", **small)


def test_an_unsplit_folder_is_scored_on_what_the_run_has_not_seen(class_folders, small, tmp_path):
    folder = class_folders({"jay": 10, "owl": 10})
    model = opal.fit(folder, tmp_path / "run", **small)
    assert pd.read_csv(tmp_path / "run/split.csv").split.value_counts().to_dict() == {"train": 16, "test": 4}
    rename(folder)
    assert opal.evaluate(opal.load(tmp_path / "run"), folder)["photos"] == 4
    assert opal.evaluate(model, class_folders({"jay": 15, "owl": 10}, "more"))["photos"] == 9


@pytest.mark.parametrize("recipe", ["fast", "paper", "protopool"])
@pytest.mark.parametrize("counts", [{"jay": 20, "owl": 3, "rarity": 1}, {"jay": 1, "rarity": 1}])
def test_unequal_classes_and_a_class_with_one_photo(class_folders, small, recipe, counts):
    folder = class_folders(counts)
    model = opal.fit(
        folder, recipe=recipe, **small, **{} if recipe == "fast" else {"epochs": 1, "epoch_steps": 0}
    )
    assert any("not validated" in line and "rarity" in line for line in model.summary)
    why = model.explain(next(folder.glob("rarity/*")))
    assert why.probabilities.sum() == pytest.approx(1) and why.of("rarity").picture().width > 500


def test_every_unreadable_photo_is_listed_before_training(class_folders, tmp_path):
    folder = class_folders(THREE)
    (folder / "jay/cut.jpg").write_bytes(next(folder.glob("owl/*")).read_bytes()[:3000])
    (folder / "owl/empty.png").touch()
    (folder / "wren/page.jpg").write_text("<html>")
    (folder / "wren/gone.jpg").symlink_to("nowhere")
    with pytest.raises(
        opal.OpalError, match=r"(?s)4 photo.*cut.jpg.*truncated.*empty.png.*gone.jpg.*page.jpg"
    ):
        opal.fit(folder, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ([], "no photos. Expected"),
        (["a.jpg", "b.jpg"], "no class folder.*Expected"),
        (["jay/a.jpg", "owl/b.jpg", "c.jpg"], "no class folder.*c.jpg"),
        (["train/a.jpg", "test/b.jpg"], "no class folder"),
        (["train/jay/a.jpg", "owl/b.jpg"], "mixes the splits"),
        (["jay/train/a.jpg", "owl/test/b.jpg"], "one level down"),
        (["jay/a.jpg", "jay/b.jpg"], "two classes"),
        (["jay/a.jpg", "owl/b.jpg", "backup/jay/a.jpg"], "backup holds folders named like the classes jay"),
        (["train/jay/a.jpg", "train/owl/b.jpg", "train/old/Owl/a.jpg"], "old holds folders named like"),
    ],
)
def test_a_wrong_layout_says_what_was_expected(tmp_path, files, complaint):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    with pytest.raises(opal.OpalError, match=complaint):
        opal.fit(tmp_path)


def test_duplicates_across_a_users_split_are_counted(class_folders, tmp_path, small):
    class_folders({"jay": 5, "owl": 5}, "photos/train")
    convert(class_folders({"jay": 3, "owl": 3}, "photos/test", skip=4))
    model = opal.fit(tmp_path / "photos", **small)
    assert any("2 identical photo(s) are in more than one split" in line for line in model.summary)
    assert opal.evaluate(model, tmp_path / "photos")["photos_seen"] == 2


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 25)), max_size=60),
    st.sampled_from([0, 3]),
    st.randoms(),
)
def test_our_splits_never_leak_and_ignore_order(rows, folds, random):
    rows = [("a", 0), ("b", 99), *rows]

    def plan():
        return plan_splits(
            ImageSet(pd.DataFrame(rows, columns=["label", "hash"]).astype(str).assign(split="")), folds
        ).table

    table = plan()
    assert table.groupby("hash")[["split", "fold"]].nunique().max().max() == 1
    for fold in range(max(folds, 1)):
        assert set(table.label[(table.split == "train") & (table.fold != fold)]) == set(table.label)
    random.shuffle(rows)
    assert plan().equals(table)


def test_a_run_and_a_report_among_the_photos_are_not_classes(class_folders, small):
    folder = class_folders(THREE)
    model = opal.fit(folder, folder / "run", "random-start", **small)
    write_report(model, folder, folder / "report")
    assert opal.load_data(folder).classes == list(THREE)
    counts = [opal.evaluate(model, folder, split)["photos"] for split in ("train", "val", "test", None)]
    assert counts == [12, 3, 3, 3] and len(model.explore(folder).photos) == 3


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("training_set/jay training_set/owl test_set/jay", "jay:train owl:train jay:test"),
        (
            "seg_train/seg_train/jay seg_train/seg_train/owl seg_test/seg_test/jay seg_pred/seg_pred",
            "jay:train owl:train jay:test",
        ),
        ("birds/birds/train/jay birds/birds/train/owl birds/birds/test/owl", "jay:train owl:train owl:test"),
        ("birds/jay birds/owl", "jay: owl:"),
        ("train/jay train/owl test/unknown", "jay: owl:"),
        ("train/jay train/owl val/jay test", "jay:train owl:train jay:val"),
        ("train_test_data/train/jay train_test_data/test/jay", "jay:train jay:test"),
        ("training_set/jay test_set/jay single_prediction", "jay:train jay:test"),
        ("jay/images jay/masks owl/images owl/masks", "jay: owl:"),
        ("bus car train", "bus: car: train:"),
        ("train/bus train/train test/train", "bus:train train:train train:test"),
        ("train/Blue_jay train/owl test/blue_Jay", "Blue_jay:train owl:train Blue_jay:test"),
    ],
)
def test_download_layouts(tmp_path, folders, expected):
    for name in folders.split():
        (tmp_path / name).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name / "a.jpg")
    table = opal.load_data(tmp_path).table
    assert sorted(table.label + ":" + table.split) == sorted(expected.split())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_links_that_loop_or_dangle_and_names_that_are_not_utf8(class_folders, small, tmp_path, capsys):
    folder = class_folders(THREE)
    for link, target in [("jay/other", "../owl/inner"), ("self", "self"), ("finch", "nowhere")]:
        (folder / link).symlink_to(target)
    (folder / "owl/inner").mkdir()
    (folder / "owl/inner/back").symlink_to("../../jay/other")
    next(folder.glob("jay/*.jpg")).rename(folder / "jay/caf\udce9.jpg")
    model = opal.fit(folder, tmp_path / "run", **small)
    assert len(model.photos) == len(write_report(model, folder, tmp_path / "report")) == 18
    assert (
        "finch, a link that leads nowhere" in capsys.readouterr().err
        and "Classes: jay, owl, wren." in model.summary
    )
    (folder / "wren").rename(folder / "m\udce9sange")
    with pytest.raises(opal.OpalError, match="not UTF-8.*sange"):
        opal.load_data(folder)
