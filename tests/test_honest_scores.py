import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import opal
from opal.data import near_duplicates
from opal.data.groups import with_groups
from opal.data.image_set import ImageSet
from opal.data.splits import plan_splits, split_notes
from opal.data.toy import draw_bird, species_traits
from opal.data.toy_trials import with_blemish

COPIES = {
    "recompressed": lambda image: image,
    "resized": lambda image: image.resize((90, 70)),
    "cropped": lambda image: image.crop((14, 3, image.width - 6, image.height - 15)),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "tilted": lambda image: ImageOps.flip(image).rotate(4, Image.Resampling.BILINEAR),
    "relit": lambda image: ImageEnhance.Contrast(
        image.point(lambda value: 255 * (value / 255) ** 1.5)
    ).enhance(0.7),
}


def saved(folder, images, labels, **columns):
    for number, image in enumerate(images):
        image.save(folder / f"{number}.jpg", quality=[90, 50][number % 2])
    return opal.load_data(
        pd.DataFrame({"path": [folder / f"{n}.jpg" for n in range(len(images))], "label": labels, **columns})
    )


@pytest.mark.parametrize("copy", COPIES)
def test_copies_are_grouped_and_other_photos_are_not(toy, tmp_path, copy):
    images = [
        each for index in range(40) for each in (toy.photo(index).image, COPIES[copy](toy.photo(index).image))
    ]
    table = plan_splits(saved(tmp_path, images, toy.table.label[:40].repeat(2).tolist()).checked(), 5).table
    originals = table.groupby(table.path.str.extract(r"(\d+)\.jpg")[0].astype(int) // 2)
    assert table.group.nunique() == 40 and originals[["group", "split", "fold"]].nunique().max().max() == 1


def test_a_given_split_is_kept_and_what_crosses_it_is_reported(toy, tmp_path):
    birds = [toy.photo(index).image for index in (0, 1, 40)]
    photos = saved(
        tmp_path, [*birds, COPIES["cropped"](birds[0])], list("aaba"), split=["train"] * 3 + ["test"]
    )
    planned = plan_splits(photos.checked(), 5)
    assert planned.split("test").table.path[0].endswith("3.jpg")
    assert any("1 group(s) are in more than one of the given splits" in line for line in split_notes(planned))


def test_a_fixed_camera_is_not_one_group(toy, tmp_path):
    random = np.random.default_rng(0)
    images = [with_blemish(toy.photo(0).image, kind, random)[0] for kind in ["scratch", "stain"] * 20]
    assert (
        with_groups(saved(tmp_path, images, ["scratch", "stain"] * 20).checked()).table.group.nunique() > 30
    )


@pytest.mark.parametrize("named", [True, False])
def test_items_shot_in_one_rig_are_not_copies_but_their_copies_are(tmp_path, named):
    random, images = np.random.default_rng(0), []
    for _ in range(2):
        product = Image.fromarray(random.integers(0, 256, (16, 16, 3), "u1")).resize((200, 200))
        for _ in range(15):
            (left, top), (x, y) = random.integers(0, 8, 2).tolist(), random.integers(20, 160, 2).tolist()
            images.append(product.crop((left, top, left + 192, top + 192)))
            ImageDraw.Draw(images[-1]).line((x, y, x + 20, y + 9), fill="white", width=2)
    images, labels = [*images, ImageOps.mirror(images[0])], ["a"] * 15 + ["b"] * 15 + ["a"]
    photos = saved(tmp_path, images, labels, **{"group": range(31)} if named else {}).checked()
    groups = with_groups(photos).table.group
    assert groups.nunique() >= 24 and groups[0] == groups[30]
    assert set(plan_splits(photos, 5).split("test").table.label) == {"a", "b"}


def test_the_trees_find_what_comparing_everything_finds(monkeypatch):
    torch.manual_seed(0)
    originals = torch.nn.functional.interpolate(200 * torch.rand(600, 3, 12, 12), (32, 32), mode="bilinear")
    thumbnails = torch.cat([originals, originals.mT + 6 * torch.rand_like(originals)]).byte()
    monkeypatch.setattr(near_duplicates, "LEAF", 40)
    pairs = near_duplicates.near_duplicates(thumbnails, torch.arange(1200) % 2)[0]
    assert len(pairs) >= 595 and (pairs.diff() == 600).all()


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 12)), min_size=5, max_size=60),
    st.sampled_from([0, 5]),
)
def test_a_group_is_in_one_split_and_one_fold(rows, folds):
    table = pd.DataFrame([("a", 90), ("b", 91), *rows], columns=["label", "specimen"])
    table = table.assign(group=table.specimen, hash=table.index.astype(str), split="")
    planned = plan_splits(ImageSet(table), folds).table
    assert planned.groupby("specimen")[["split", "fold"]].nunique().max().max() == 1
    crossed = plan_splits(ImageSet(table.assign(given_fold=table.index % 5)), folds).table
    assert crossed.groupby("specimen").split.nunique().max() == 1


def test_the_users_folds_are_the_folds(toy):
    table = toy.split("train").table[["path", "label", "split"]].assign(Fold=np.arange(72) % 3 + 1)
    planned = plan_splits(opal.load_data(table).checked(), 5).table
    assert list(planned.fold) == [int(fold) - 1 for fold in planned.given_fold]


def test_another_photo_of_a_seen_specimen_is_not_scored(toy, small):
    table = toy.table[["path", "label"]].assign(group=toy.table.index // 4)
    model = opal.fit(table[::2], **small)
    scores = opal.evaluate(model, table)
    assert scores["photos"] == 2 * (model.photos.split == "test").sum() == 4 * scores["groups"]


@pytest.mark.parametrize(("recipe", "look_alikes"), [("fast", 20), ("linear", 0)])
def test_a_rare_class_counts_as_much_as_a_common_one(tmp_path, recipe, look_alikes):
    """The default finds every rare bird either way, unless some common ones look the same."""
    random, species = np.random.default_rng(0), species_traits(2)
    data = saved(
        tmp_path,
        [draw_bird(species.iloc[int(n < 5 + look_alikes)], random)[0] for n in range(100)],
        ["rare"] * 5 + ["common"] * 95,
        split="train",
    )
    new = [draw_bird(species.iloc[1], random)[0] for _ in range(20)]
    balanced, plain = (
        (opal.fit(data, recipe=recipe, size=112, balanced=each).logits(new) @ torch.tensor([-1.0, 1.0]))
        for each in (True, False)
    )
    assert (balanced > 0).float().mean() > max(0.5, (plain > 0).float().mean())


def test_a_class_with_no_test_photo_is_named(model, toy, capsys):
    scores = opal.evaluate(model, toy.where(toy.table.label != toy.classes[2]))
    assert scores.untested == [toy.classes[2]] and scores["classes_untested"] == 1
    assert toy.classes[2] in capsys.readouterr().err and toy.classes[2] in repr(scores).splitlines()[-1]
    assert (
        list(scores.by_class().photos) == [8, 8, 0, 8, 8, 8]
        and scores.by_class().sensitivity.isna().sum() == 1
    )


def test_a_stranger_is_flagged_by_its_features(model, toy, capsys):
    upside_down_negatives = [
        ImageOps.invert(ImageOps.flip(toy.photo(index).image)) for index in range(0, 120, 10)
    ]
    assert model.predict(upside_down_negatives).unfamiliar.mean() >= 0.8
    assert "unlike the training photos" in capsys.readouterr().err
    assert opal.evaluate(model, toy)["unfamiliar"] < 15 and "unlike the" not in capsys.readouterr().err


def test_photos_of_unknown_classes_are_scored_as_strangers(toy):
    scores = opal.evaluate(opal.fit(toy.where(range(40))), toy.where([*range(40), *range(80, 120)]))
    assert (scores["photos"], scores["strangers"]) == (16, 16) and scores["stranger_auc"] > 0.9


def test_random_labels_are_reported_at_chance(toy, small):
    def reported(seed):
        paths = toy.table.path.sample(30, random_state=seed)
        table = pd.DataFrame({"path": paths, "label": np.resize(list("abc"), 30), "split": "train"})
        return opal.fit(table, seed=seed, **small).held_out["accuracy"]

    assert np.mean([reported(seed) for seed in range(16)]) < 40  # a third, and three standard errors


def test_too_few_photos_set_no_threshold_and_no_temperature(class_folders, small, tmp_path):
    opal.fit(class_folders({"jay": 4, "owl": 4}), tmp_path / "run", **small)
    model = opal.load(tmp_path / "run")
    assert model.calibration.threshold is None is model.calibration.temperature
    assert sum("Too few photos" in line for line in model.summary) == 2
    assert not model.explain(Image.new("RGB", (64, 64))).unfamiliar
