import io
import re

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import opal
from opal.data.toy import draw_bird, species_traits, write_toy_birds
from opal.data.toy_trials import with_blemish
from opal.explaining.drawing import patch
from opal.maths.kernel import KernelClassifier
from opal.metrics.scores import MEANINGS
from opal.networks.acceleration import fastest_dtype
from opal.report import write_report
from opal.second_look.boxes import squares
from opal.training.features import FirstLooks


@given(st.integers(1, 9000), st.integers(1, 9000), st.floats(0, 1), st.floats(0, 1), st.floats(0.01, 1))
def test_a_box_is_a_square_inside_the_photo(width, height, x, y, side):
    x0, y0, x1, y1 = squares(torch.tensor([[[x, y]]]), torch.tensor([side]), torch.tensor([[width, height]]))[
        0, 0
    ]
    assert 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height and x1 - x0 == y1 - y0


@pytest.mark.parametrize(
    ("size", "box"), [((231, 207), None), ((1903, 1501), None), ((1903, 1501), (101, 53, 1800, 1444))]
)
def test_the_drawn_box_is_exactly_what_was_read(model, toy, size, box, monkeypatch):
    photo, network = toy.photo(15).image.resize(size), model.network
    why = model.explain(photo, box)
    glance, first = network.glance, []
    monkeypatch.setattr(
        network, "glance", lambda pixels: first[0] if first else first.append(glance(pixels)) or first[0]
    )
    why = model.explain(photo, box)  # from here on the first look, and so the boxes, are held fixed
    x0, y0, x1, y1 = map(int, why.boxes[0])
    alone = Image.new("RGB", size, "red")
    alone.paste(photo.crop((x0, y0, x1, y1)), (x0, y0))
    assert model.explain(alone, box).of(why.label).contributions[0] == why.contributions[0]
    for edge in [(x0, y0, x0 + 1, y1), (x1 - 1, y0, x1, y1), (x0, y0, x1, y0 + 1), (x0, y1 - 1, x1, y1)]:
        (touched := photo.copy()).paste("red", edge)
        assert model.explain(touched, box).of(why.label).contributions[0] != why.contributions[0]


def test_contributions_are_signed_and_add_up_and_a_blank_is_flagged(model, toy):
    why, blank = model.explain([toy.table.path[15], Image.new("RGB", (200, 200), "grey")])
    sums = [why.of(name).contributions.sum() for name in model.classes]
    assert sums == pytest.approx(why.evidence.logits[0].tolist(), abs=1e-5) and min(sums) < 0 < max(sums)
    assert blank.unfamiliar and not why.unfamiliar


def test_the_twins_are_told_apart_by_what_differs(model, toy):
    scores = opal.evaluate(model, toy, faithfulness=3)
    assert (
        scores["accuracy"] > 95 and scores["blame"] > 90 and scores["cover"] <= 25 and scores["leak"] < 1e-4
    )
    assert {re.sub("_(low|high|random|centre)$", "", key) for key in scores} <= set(MEANINGS)
    assert {"plc_noise", "pac_attack", "prc_attack", "ac_noise", "deletion_random"} <= set(scores)


def test_a_training_photo_is_its_own_closest_look_alike(model, toy):
    why = model.explain(toy.table.path[43])
    for slot in range(len(why.boxes)):
        here = np.asarray(patch(toy.photo(43), why.boxes[slot]), float)
        gaps = [abs(here - np.asarray(Image.open(io.BytesIO(file)))).mean() for file in why.look_alikes(slot)]
        assert gaps[0] < 8 and np.argmin(gaps) == 0


def test_blemishes_are_found_by_spots_and_pointed_at(tmp_path):
    random, rows = np.random.default_rng(0), []
    for number, kind in enumerate(["scratch", "stain", None] * 26):
        files = tmp_path / f"{number}.png", tmp_path / f"{number}-mask.png"
        for image, file in zip(
            with_blemish(draw_bird(species_traits(1).iloc[0], random)[0], kind, random), files
        ):
            image.save(file)
        rows.append((*map(str, files), kind or "sound", "train" if number < 48 else "test"))
    table = pd.DataFrame(rows, columns=["path", "mask", "label", "split"])
    model = opal.fit(table)
    scores = opal.evaluate(model, table)
    assert model.network.slots[0].kind == "spot" and "spot" in model.summary[1]
    assert scores["accuracy"] >= 80 and scores["pointing"] > 80 > 50 > scores["pointing_random"]
    assert scores["on_mask"] > 3 * max(scores["on_mask_random"], scores["on_mask_centre"])


@pytest.mark.parametrize("size", [(64, 64), (3000, 200), (3, 3)])
def test_small_photos_and_panoramas(toy, tmp_path, size):
    for index in [*range(6), *range(40, 46)]:
        (folder := tmp_path / toy.table.label[index]).mkdir(exist_ok=True)
        toy.photo(index, crop=True).image.resize(size).save(folder / f"{index}.png")
    model = opal.fit(tmp_path, size=112)
    why = model.explain(toy.photo(50, crop=True).image.resize(size))
    assert (why.boxes >= 0).all() and (why.boxes[:, 2:] <= size).all() and why.picture().width > 300
    assert why.label == toy.table.label[50] or size == (3, 3)


def test_two_hundred_classes(tmp_path):
    data = write_toy_birds(tmp_path, 200, 2, 1)
    model = opal.fit(data, backbone="convnext_atto.d2_in1k", size=64, crop=True, m=2)
    assert opal.evaluate(model, data)["accuracy"] > 5 * 100 / 200


def test_a_backbone_of_one_fixed_size(class_folders):
    model = opal.fit(
        class_folders({"jay": 2, "owl": 2}), backbone="test_coatnet", pretrained=False, size=64, m=2
    )
    assert {model.network.backbone.side_for(slot.zoom) for slot in model.network.slots} == {64}


def test_only_class_labels_and_training_photos_enter(model, toy):
    bare = opal.fit(toy.split("train").table[["path", "label", "split"]])
    assert torch.equal(bare.network.head.weights, model.network.head.weights)


def test_a_kernel_classifier_keeps_every_promise(class_folders, small, tmp_path, monkeypatch):
    def always_kernel(trial, readings):
        return KernelClassifier, trial.logits(readings, KernelClassifier)

    monkeypatch.setattr("opal.second_look.method.best_classifier", always_kernel)
    assert opal.check_method("fast", m=2, **small).network.examples_kept

    photos = class_folders({"jay": 8, "owl": 8})
    model = opal.fit(photos, tmp_path / "run", m=2, **small)
    assert "kernel classifier" in model.summary[1] and opal.fit(photos, like=model).network.examples_kept
    assert opal.evaluate(model, photos, faithfulness=4, attacked=0)["leak"] < 1e-4
    opal.load(tmp_path / "run").export(tmp_path / "model.onnx", check_on=photos)


def test_two_folds_still_score_the_boxes_that_matter(toy):
    assert opal.fit(toy, folds=2).held_out["accuracy"] > 85


def test_a_second_fit_reads_no_crop_again(class_folders, small, monkeypatch):
    folder = class_folders({"jay": 6, "owl": 6})
    first, cached = opal.fit(folder, **small), FirstLooks.cached
    monkeypatch.setattr(
        FirstLooks, "cached", lambda self, indices, tags, _: cached(self, indices, tags, None)
    )
    assert opal.fit(folder, **small).calibration == first.calibration


def test_rounding_does_not_change_which_boxes_are_chosen(model, toy, monkeypatch):
    is_rounded = fastest_dtype(model.network.backbone) == torch.bfloat16
    if not is_rounded:  # without native bfloat16, round what is cached instead
        cached = FirstLooks.cached

        def rounded(self, *arguments):
            exact = cached(self, *arguments)
            return exact if self.network.backbone.precision == "float32" else exact.bfloat16().float()

        monkeypatch.setattr(FirstLooks, "cached", rounded)
    assert opal.fit(toy, precision="float32" if is_rounded else "auto").network.slots == model.network.slots


def test_an_unsealed_head_says_so_in_its_picture_and_report(model, toy, small, tmp_path):
    unsealed = opal.fit(toy, recipe="random-start", epochs=1, **small)
    for name, each in {"sealed": model, "unsealed": unsealed}.items():
        write_report(each, toy.table.path[0], tmp_path / name)
        says = "where a feature was read" in (tmp_path / name / "report.html").read_text()
        assert (
            says
            == ("where a feature was read" in each.explain(toy.table.path[0]).promise)
            == (each is unsealed)
        )


@pytest.mark.parametrize(
    "settings", [{"learning_rate": 0.1}, {"frozen": False}, {"where": "edges"}, {"side": 2.0}]
)
def test_a_setting_that_the_second_look_cannot_use_is_refused(settings):
    with pytest.raises(opal.OpalError, match=str(*settings)):
        opal.fit("toy", **settings)
