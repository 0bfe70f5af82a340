"""However a default model was made, a contribution depends on the pixels in its box alone."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from PIL import Image

import opal

SETTINGS = {"backbone": "convnext_atto.d2_in1k", "size": 128, "m": 2, "side": 0.4, "precision": "float32"}


def from_the_library(model):
    def answer(pixels):
        why = model.explain(Image.fromarray(pixels), box=(0, 0, *pixels.shape[1::-1]))
        return why.index, why.boxes, why.contributions

    return answer


def from_the_file(path):
    session = onnxruntime.InferenceSession(path)

    def answer(pixels):
        probabilities, boxes, contributions, _ = session.run(None, {"photo": pixels})
        return probabilities.argmax(), boxes, contributions

    return answer


@pytest.fixture(scope="module")
def ways(stamped, toy, tmp_path_factory):
    folder, (table, region) = tmp_path_factory.mktemp("ways"), stamped
    ignoring = opal.fit(table, folder / "run", ignore=[region], **SETTINGS)
    ignoring.export(folder / "model.onnx")
    models = {
        "plain": opal.fit(table, **SETTINGS),
        "spots on a transformer": opal.fit(table, size=112, m=2, where="spots", ignore=[region]),
        "ignore": ignoring,
        "like": opal.fit(toy.where(range(40)), like=ignoring),
        "crop": opal.fit(toy.where(range(40)), crop=True, **SETTINGS),
        "reloaded": opal.load(folder / "run"),
    }
    return {name: from_the_library(each) for name, each in models.items()} | {
        "exported": from_the_file(folder / "model.onnx")
    }


@settings(max_examples=15)
@given(st.integers(12, 30), st.integers(90, 400), st.integers(90, 400), st.integers(0, 1), st.integers(0, 99))
@example(20, 1601, 1403, 0, 0)  # large enough to be reduced first
def test_no_pixel_outside_a_box_changes_its_contribution(ways, tagged, index, width, height, slot, seed):
    pixels, compared = np.array(tagged(index)[0].resize((width, height))), 0
    fainter = (pixels * np.random.default_rng(seed).uniform(0.94, 1, pixels.shape)).astype(np.uint8)
    for name, answer in ways.items():
        label, boxes, contributions = answer(pixels)
        (x0, y0, x1, y1), changed = boxes[slot].round().astype(int), fainter.copy()
        changed[y0:y1, x0:x1] = pixels[y0:y1, x0:x1]
        new_label, new_boxes, new_contributions = answer(changed)
        if new_label == label and np.array_equal(new_boxes[slot], boxes[slot]):  # else another box is shown
            assert abs(new_contributions[slot] - contributions[slot]) <= 1e-4 * abs(contributions).max(), name
            compared += 1
    assume(compared >= 4)


@pytest.mark.parametrize("size", [(1600, 1200), (2903, 1801)])
@pytest.mark.parametrize("way", ["reloaded", "exported"])
def test_reducing_a_large_photo_mixes_nothing_in(ways, toy, way, size):
    pixels = np.array(toy.photo(15).image.resize(size))
    _, boxes, contributions = ways[way](pixels)
    (x0, y0, x1, y1), ringed = boxes[0].round().astype(int), pixels.copy()
    ringed[max(0, y0 - 1) : y1 + 1, max(0, x0 - 1) : x1 + 1] -= 16  # too faint to move the box
    ringed[y0:y1, x0:x1] = pixels[y0:y1, x0:x1]
    _, new_boxes, new_contributions = ways[way](ringed)
    assert np.array_equal(new_boxes[0], boxes[0]) and new_contributions[0] == contributions[0]


def test_a_fit_that_ignores_does_not_change_a_later_plain_one(stamped, tmp_path, monkeypatch):
    table, region = stamped
    fresh = opal.fit(table, **SETTINGS).network.head.weights
    monkeypatch.setenv("OPAL_CACHE", str(tmp_path))
    opal.fit(table, ignore=[region], **SETTINGS)
    torch.testing.assert_close(opal.fit(table, **SETTINGS).network.head.weights, fresh, atol=1e-2, rtol=0)
