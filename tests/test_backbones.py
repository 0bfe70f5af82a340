import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as vision

import opal
from opal.data.augmentation import DRAWS, augment
from opal.data.photos import Photo
from opal.networks.acceleration import sped_up
from opal.networks.backbones import Backbone, as_map
from opal.networks.head_network import HeadNetwork


@pytest.mark.parametrize(
    ("name", "size", "shape"),
    [
        ("resnet18", 96, (512, 3, 3)),
        ("mobilenetv3_small_050", 64, (288, 2, 2)),
        ("vit_tiny_patch16_224", 64, (192, 4, 4)),
        ("deit_tiny_distilled_patch16_224", 32, (192, 2, 2)),
        ("vit_small_patch14_reg4_dinov2", 28 + 14, (384, 3, 3)),
        ("vit_small_patch14_reg4_dinov2", 28, (384, 2, 2)),
        ("swin_tiny_patch4_window7_224", 224, (768, 7, 7)),
        ("torchvision/resnet50", 64, (2048, 2, 2)),
        ("torchvision/efficientnet_v2_s", 64, (1280, 2, 2)),
        ("torchvision/convnext_tiny", 64, (768, 2, 2)),
    ],
)
def test_backbones_give_a_map(name, size, shape):
    features = Backbone(name, size, pretrained=False)(torch.randn(2, 3, size, size))
    assert features.shape == (2, *shape) and features.dtype == torch.float32


@pytest.mark.parametrize(
    ("name", "options"),
    [("convnext_atto.d2_in1k", {}), ("vit_small_patch14_dinov2.lvd142m", {"img_size": 70})],
)
def test_speed_ups_change_only_rounding(name, options, toy):
    ours = Backbone(name, 70, precision="float32")
    plain = timm.create_model(name, True, num_classes=0, **options).eval()
    inputs = ours.normalise(torch.stack([toy.photo(index).pixels(70) for index in (0, 50)]))

    def results(model, forward, bfloat16=False):
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            features = as_map(forward(inputs), ours.channels, extra_tokens=1).float()
        features[:, ::2].square().sum().backward()
        return features, torch.cat(
            [each.grad.flatten() for each in model.parameters() if each.grad is not None]
        )

    def errors(*arguments):
        return torch.stack(
            [(each - true).norm() / true.norm() for each, true in zip(results(*arguments), exact)]
        )

    exact = results(plain, plain.forward_features)
    with sped_up(ours):
        assert errors(ours, ours).max() < 1e-3
    ours.precision = "auto"
    with sped_up(ours):
        assert (errors(ours, ours) < 2 * errors(plain, plain.forward_features, True)).all()
    assert errors(ours, ours).max() < 1e-3


@pytest.fixture(scope="module")
def networks():
    backbone = Backbone("resnet18", 160, pretrained=False)
    return [HeadNetwork(backbone, opal.OPALHead(512, 2), neck) for neck in ("none", "smooth")]


@given(st.integers(0, 4), st.integers(0, 4), st.integers(0, 500), st.integers(1, 5000), st.integers(1, 5000))
def test_boxes_stay_in_the_region_and_cover_the_cells_read(networks, row, column, corner, width, height):
    one, nine = (
        Photo(None, None, (corner, corner, corner + width, corner + height)).place(
            each.boxes(torch.tensor([row, column]))
        )
        - corner
        for each in networks
    )
    assert one.tolist() == pytest.approx(
        [column * width / 5, row * height / 5, (column + 1) * width / 5, (row + 1) * height / 5], abs=0.01
    )
    cells = [min(column + 2, 5) - max(column - 1, 0), min(row + 2, 5) - max(row - 1, 0)]
    assert (nine[2:] - nine[:2]).tolist() == pytest.approx(
        [cells[0] * width / 5, cells[1] * height / 5], abs=0.01
    )


@pytest.mark.parametrize(
    ("step", "reference"),
    [
        (1, lambda photo: vision.adjust_brightness(photo, 1.25)),
        (2, lambda photo: vision.adjust_contrast(photo, 1.25)),
        (3, lambda photo: vision.adjust_sharpness(photo, 1.25)),
        (4, lambda photo: vision.adjust_saturation(photo, 1.01)),
        (5, lambda photo: vision.posterize(photo, 5)),
        (6, vision.autocontrast),
        (7, vision.equalize),
    ],
)
def test_batched_photometric_steps_match_torchvision(step, reference, toy):
    draws = torch.full((2, DRAWS), 0.75)
    draws[:, 0], draws[0, 9], draws[1, 9] = 0, 0, (step + 0.5) / 8
    untouched, changed = augment(toy.photo(0).pixels(66).expand(2, -1, -1, -1), draws, 64)
    assert (changed - reference(untouched.byte())).abs().max() <= 1.5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("recipe", ["paper", "fast", "protopool"])
def test_training_on_cuda(recipe, small, tmp_path):
    model = opal.fit("toy", tmp_path, recipe, epochs=None if recipe == "fast" else 2, **small)
    assert model.network.backbone.mean.is_cuda
    assert (
        opal.evaluate(opal.load(tmp_path), "toy", faithfulness=4)["accuracy"]
        == opal.evaluate(model, "toy")["accuracy"]
    )


@pytest.mark.parametrize(("name", "size"), [("pit_ti_224", 224), ("coat_tiny", 224), ("resnet18", 32)])
def test_a_backbone_with_no_places_is_refused(name, size):
    with pytest.raises(opal.OpalError, match="no place"):
        Backbone(name, size, pretrained=False)


def test_boxes_are_right_when_the_size_is_no_multiple_of_the_patch():
    network = HeadNetwork(Backbone("vit_small_patch14_dinov2", 320, pretrained=False), opal.OPALHead(384, 2))
    assert (320 * network.boxes(torch.tensor([21, 0]))).tolist() == pytest.approx([0, 294, 14, 308])


def test_the_speed_ups_change_no_gradient():
    backbone, inputs = (
        Backbone("convnext_tiny.fb_in1k", 64, precision="float32").train(),
        torch.randn(5, 3, 64, 64),
    )

    def gradients():
        torch.manual_seed(0)
        return torch.autograd.grad(backbone(inputs).square().mean(), list(backbone.body.stages.parameters()))

    plain = gradients()
    with sped_up(backbone):
        for ours, theirs in zip(gradients(), plain):
            assert (ours - theirs).norm() < 1e-3 * theirs.norm()
