import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import timm
import torch
from timm.models._hub import save_for_hf

import opal
from opal.exporting import onnx_file

ROOT = Path(__file__).resolve().parent.parent
TINY = {"backbone": "test_convnext", "pretrained": False, "size": 96, "precision": "float32"}
SHORT = {"epochs": 1, "epoch_steps": 0}


def assert_agrees(model, path, toy):
    session = onnxruntime.InferenceSession(path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["slot_names"]) == model.slot_names
    for size in [(231, 207), (40, 33), (800, 150)]:
        photo = toy.photo(15).image.resize(size)
        why, (probabilities, boxes, contributions, unfamiliar, *refer) = (
            model.explain(photo),
            session.run(None, {"photo": np.asarray(photo)}),
        )
        assert refer == [why.refer] * bool(model.rule)
        assert why.confidence - why.probabilities[probabilities.argmax()] < 0.01
        why = why.of(model.classes[probabilities.argmax()])  # a barely trained model can be tied
        same = np.abs(boxes - why.boxes).max(1) < 1
        assert probabilities == pytest.approx(why.probabilities, abs=0.03) and unfamiliar == why.unfamiliar
        assert same.mean() >= 0.6 and contributions[same] == pytest.approx(
            why.contributions[same], rel=0.02, abs=0.01
        )
    for size in [(1, 1), (2400, 1800)]:
        boxes = session.run(["boxes"], {"photo": np.asarray(toy.photo(15).image.resize(size))})[0]
        assert (boxes >= 0).all() and (boxes[:, 2:] <= size).all() and (boxes[:, 2:] > boxes[:, :2]).all()


def test_the_default_agrees_and_runs_without_torch(run, toy, tmp_path):
    model = opal.load(run, "cpu")
    model.network.backbone.precision, model.folder = "float32", None
    model.export(tmp_path / "model.onnx")
    assert_agrees(model, tmp_path / "model.onnx", toy)
    content = (tmp_path / "model.onnx").read_bytes()
    assert b"JFIF" not in content and b"site-packages" not in content and str(ROOT).encode() not in content

    page = nbformat.read(next(ROOT.glob("nbs/manual/*deploying.ipynb")), 4)
    (lines,) = [cell.source for cell in page.cells if "deployed" in cell.metadata.get("tags", [])]
    shutil.copy(toy.table.path[55], tmp_path / "bird.jpg")
    script = "import sys; sys.modules.update(torch=None, opal=None)\n" + lines
    said = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True, text=True
    )
    assert said.stdout.startswith(toy.table.label[55])


@pytest.mark.parametrize("recipe", ["paper", "protopool", "tesnet", "lucidppn", "fast"])
def test_other_heads_and_an_eraser_export(recipe, toy, tmp_path):
    ignore = [(toy.table.path[15], (0, 0, 60, 60))] * (recipe == "fast")
    model = opal.fit(
        toy.where(range(40)),
        recipe=recipe,
        ignore=ignore,
        **TINY
        | {"backbone": "convnext_atto.d2_in1k", "pretrained": True}
        | ({} if recipe == "fast" else SHORT),
    )
    if recipe == "fast":
        model.aim(accuracy=0.7)
    model.export(tmp_path / "model.onnx")
    assert_agrees(model, tmp_path / "model.onnx", toy)


def test_an_export_that_disagrees_is_not_written(toy, tmp_path, monkeypatch):
    model, other = (opal.fit(toy, recipe="random-start", seed=seed, **TINY, **SHORT) for seed in (0, 1))
    graph = onnx_file.onnx_graph
    monkeypatch.setattr(onnx_file, "onnx_graph", lambda _, int8: graph(other, int8))
    with pytest.raises(opal.OpalError, match="disagrees"):
        model.export(tmp_path / "model.onnx")
    with pytest.raises(opal.OpalError, match="pipnet"):
        opal.fit(toy, recipe="pipnet", **TINY, **SHORT).export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_an_int8_file_is_checked_on_the_runs_own_photos(toy, tmp_path, capsys):
    opal.fit(toy, recipe="part-start", size=112, crop=True).export(tmp_path / "model.onnx", int8=True)
    assert (tmp_path / "model.onnx").stat().st_size < 45e6
    assert "Of the 48 photos that were new to the model" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("column", "wrong"), [("label", [50, 60, 70, 80]), ("label", [0, 1]), ("flags", range(11))]
)
def test_int8_must_agree_on_97_in_100_and_on_new_photos_alone(column, wrong):
    rows = pd.DataFrame(
        {"label": True, "flags": True, "boxes": 1.0, "shortfall": 0.0, "moved": 0.0}, range(100)
    )
    assert "100 of 100" in onnx_file._check(rows, unseen=40, int8=True)
    rows.loc[wrong, column] = False
    with pytest.raises(opal.OpalError, match="disagrees"):
        onnx_file._check(rows, unseen=40, int8=True)


def test_int8_is_refused_where_it_cannot_be_checked_or_does_nothing(model, quick_model, toy, tmp_path):
    with pytest.raises(opal.OpalError, match="at least 100 different real photos, and has 20"):
        model.export(tmp_path / "model.onnx", int8=True, check_on=toy.table.path[:20])
    with pytest.raises(opal.OpalError, match="few or none"):
        quick_model.export(tmp_path / "model.onnx", int8=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_torch_export_accepts_the_network(recipe, toy):
    network = opal.fit(
        toy.where(range(40)), recipe=recipe, device="cpu", **TINY, **{} if recipe == "fast" else SHORT
    ).network
    first, second = (toy.photo(index).pixels(150)[None].float() for index in (3, 25))
    exported = torch.export.export(network, (first,)).module()
    torch.testing.assert_close(exported(second).logits, network(second).logits, atol=0.02, rtol=0)


def test_a_backbone_from_a_folder_or_the_hub(class_folders, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "OPAL_CACHE", str(tmp_path / "cache")
    )  # features from other batches differ in the last bit
    save_for_hf(
        timm.create_model("convnext_atto.d2_in1k", pretrained=True),
        tmp_path / "weights",
        safe_serialization=True,
    )
    photos, names = (
        class_folders({"jay": 4, "owl": 4}),
        [tmp_path / "weights", "hf-hub:timm/convnext_atto.d2_in1k", "convnext_atto.d2_in1k"],
    )
    for number, name in enumerate(names):
        opal.fit(photos, tmp_path / str(number), backbone=name, size=64, m=2)
    shutil.rmtree(tmp_path / "weights")
    local, hub, usual = (opal.load(tmp_path / str(number)).logits(photos) for number in range(3))
    assert torch.equal(local, usual) and torch.equal(hub, usual)


def test_an_offline_first_run_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    command = [Path(sys.executable).with_name("opal"), "train", "toy", "--out", tmp_path / "run"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "give that folder as the backbone" in result.stderr
