"""Run folders of formats 1 and 2, on toy birds with an unweighted backbone, and the answers that each release gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import opal
from opal.audit import write_audit

RUNS = ["part-start", "fast-on-a-cnn", "paper", "no-anchors", "linear", "protopnet", "protopool", "slot-free"]
RUNS += [
    f"format-2-{name}"
    for name in ["fast", "fast-spots", "fast-ignore", "part-start", "lucidppn", "pipnet", "tesnet"]
]
TINY = {"backbone": "test_efficientnet_gn", "pretrained": False, "size": 96, "precision": "float32", "m": 3}


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released_runs.tar.xz"), tmp_path)
    return tmp_path / "released"


def answers(released, name):
    return json.loads((released / "answers.json").read_text())[name]


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_gives_its_recorded_answers(released, name):
    model, recorded = opal.load(released / name), answers(released, name)
    tests = opal.load_data(released / "birds").split("test")
    paths, boxes = list(tests.table.path), tests.boxes(model.recipe.crop)
    predictions = model.predict(paths, boxes)
    assert (
        list(predictions.label) == recorded["label"]
        and list(predictions.unfamiliar) == recorded["unfamiliar"]
    )
    assert list(predictions.confidence) == pytest.approx(recorded["confidence"], abs=1e-3)
    assert model.slot_names == recorded["slot_names"]
    scores = opal.evaluate(model, released / "birds")
    for key in {"accuracy", "spc", "consistency", "stability", "purity"} & set(recorded["scores"]):
        assert scores[key] == pytest.approx(recorded["scores"][key])
    if name != "linear":
        whys = model.explain(paths, boxes)
        for field in ("boxes", "contributions", "remainder", "weak"):
            for why, expected in zip(whys, recorded[field], strict=True):
                np.testing.assert_allclose(getattr(why, field), expected, atol=1e-3)
        assert model.guide().rows(model.classes[0]) and write_audit(model, released / "audit").exists()
        assert all(len(why.look_alikes(slot)) == 3 for why in whys for slot in range(len(why.boxes)))
    if "suspects" in recorded:
        assert list(model.suspects.file) == recorded["suspects"]


@pytest.mark.parametrize("name", ["format-2-fast", "format-2-fast-ignore"])
def test_an_earlier_default_can_be_saved_again_and_refitted_like(released, name, tmp_path):
    model, photo = opal.load(released / name), next(released.rglob("*.jpg"))
    model.save(tmp_path / "copy")
    assert opal.load(tmp_path / "copy").explain(photo).picture() == model.explain(photo).picture()
    again = opal.fit(released / "birds", like=model)
    assert again.slot_names == model.slot_names and again.network.sealed
    assert (again.network.eraser is None) == (model.network.eraser is None)


def test_a_released_run_can_be_renamed_and_saved_again(released, tmp_path):
    model = opal.load(released / "part-start")
    model.name_slots({0: "tail"})
    opal.load(released / "part-start").save(tmp_path / "copy")
    copy, photo = opal.load(tmp_path / "copy"), next(released.rglob("*.jpg"))
    assert copy.slot_names[:2] == ["tail", "beak"] and copy.recipe.options["contrast_weight"] == 2
    assert copy.explain(photo).picture() == model.explain(photo).picture()


def test_fitting_into_a_released_run_finds_it_finished(released):
    model = opal.fit(released / "birds", released / "part-start", "part-start", contrast_weight=2.0, **TINY)
    assert model.slot_names[1] == "beak"


def test_a_run_that_the_release_left_unfinished_resumes(released):
    model = opal.fit(released / "birds", released / "unfinished", "random-start", epochs=3, **TINY)
    assert list(model.history.loss) == pytest.approx(answers(released, "unfinished")["loss"], rel=1e-4)
    assert opal.load(released / "unfinished").calibration == model.calibration
