"""The library keeps to its layers, and leaves the program that calls it as it was."""

import subprocess
import sys
from pathlib import Path

import pillow_heif
import torch
from PIL import Image

import opal
from opal.data.photos import open_photo

ROOT = Path(__file__).resolve().parent.parent
HOST = """
import random, numpy, sklearn.metrics, torch
from PIL import Image
from accelerate import PartialState

def state():
    generators = torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate()
    settings = Image.MAX_IMAGE_PIXELS, "HEIF" in Image.OPEN, torch.get_num_threads(), torch.is_grad_enabled()
    return generators, settings, dict(PartialState._shared_state)

before = state()
import opal
opal.fit("toy", "run", "paper", backbone="test_convnext", pretrained=False, size=64, epochs=1)
model = opal.load("run")
model.explain("photo.heic"), opal.evaluate(model, "toy")
assert state() == before
assert not any(type(layer).__module__.startswith("opal") for layer in model.network.backbone.body.modules())
"""


def test_no_import_goes_up_a_layer_or_round_in_a_circle():
    linter = Path(sys.executable).with_name("lint-imports")
    result = subprocess.run([linter, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0 and "2 kept" in result.stdout, result.stdout


def test_importing_fitting_and_loading_change_nothing(tmp_path, toy):
    pillow_heif.from_pillow(toy.photo(0).image).save(tmp_path / "photo.heic")
    subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, check=True)


def test_a_photo_past_the_hosts_pixel_limit_is_read_and_the_limit_stays(tmp_path, monkeypatch, recwarn):
    Image.new("RGB", (100, 100)).save(tmp_path / "photo.tif")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert open_photo(tmp_path / "photo.tif", (0, 0, 90, 90)).image.size == (90, 90)
    assert Image.MAX_IMAGE_PIXELS == 1000 and not recwarn


def test_the_network_is_a_plain_differentiable_module(toy):
    network = opal.fit(
        toy, recipe="random-start", backbone="convnext_atto.d2_in1k", size=64, epochs=1
    ).network
    pixels = toy.photo(0).pixels(80)[None].float().requires_grad_()
    network(pixels).logits[0, 0].backward()
    assert pixels.grad.dtype == torch.float32 and pixels.grad.abs().sum() > 0
