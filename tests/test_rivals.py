"""The .npz files hold random inputs, and what the authors' programs made of them."""

from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opal
from opal.data.batches import Batch
from opal.heads import pipnet, tesnet
from opal.methods import lucidppn
from opal.networks.backbones import Backbone
from opal.training.recipes import RECIPES, make_recipe


def golden(name):
    numbers = {
        key: torch.from_numpy(value)
        for key, value in np.load(Path(__file__).with_name(f"{name}.npz")).items()
    }

    def check(**values):
        for key, value in values.items():
            torch.testing.assert_close(
                value.reshape(numbers[key].shape), numbers[key], atol=1e-6, rtol=0, check_dtype=False, msg=key
            )

    return numbers, check


def total(stage, evidence, labels):
    return sum(term for loss in stage.losses for term in loss(evidence, Batch(labels=labels)).values())


def test_pipnet_matches_the_authors_numbers():
    given, check = golden("pipnet")
    recipe = make_recipe("pipnet-paper")
    head, features = recipe.new_head(24, 5).double(), given["features"].requires_grad_()
    head.sheet.data = given["weight"]
    evidence, labels = head(features, maps=True), given["labels"].repeat(2)
    pretrain, sheet, _, joint = recipe.stages(head)
    head.begin_epoch(3 / 60)
    (loss := total(joint, evidence, labels)).backward()
    check(
        maps=evidence.maps,
        pooled=evidence.scores,
        logits=evidence.logits,
        scores=evidence.contributions.sum(-1) + evidence.remainder,
    )
    check(
        align=pipnet.align_loss(evidence.maps),
        tanh=pipnet.tanh_loss(evidence.scores),
        class_loss=F.cross_entropy(evidence.logits, labels),
    )
    check(
        loss_joint=loss,
        loss_pretrain=total(pretrain, evidence, labels),
        loss_finetune=total(sheet, evidence, labels),
    )
    check(features_grad=features.grad, weight_grad=head.sheet.grad)
    tested = head.eval()(features)
    check(pooled_inference=tested.scores, scores_inference=tested.contributions.sum(-1) + tested.remainder)


def test_tesnet_matches_the_authors_numbers():
    given, check = golden("tesnet")
    recipe = make_recipe("tesnet-paper", m=3, depth=8)
    head = recipe.new_head(12, 4).double()
    check(last_weight_initial=head.last)
    for layer, name in [(head.add_on[0], "conv1"), (head.add_on[2], "conv2")]:
        layer.weight.data, layer.bias.data = given[f"{name}_weight"].flatten(1), given[f"{name}_bias"]
    head.prototypes.data, head.last.data = given["prototypes"].flatten(1), given["last_weight"]
    evidence, stage = head(given["features"], maps=True), recipe.stages(head)[1]
    terms, bases = head.extra_losses(evidence, Batch(labels=given["labels"])), head.prototypes.view(4, 3, 8)
    (loss := total(stage, evidence, given["labels"])).backward()
    check(
        embedding=head.patches(given["features"]).movedim(-1, 1),
        maps=evidence.maps,
        pooled=evidence.scores,
        logits=evidence.logits,
    )
    check(
        neg_cosine=-evidence.extras["cosines"],
        cluster=terms["cluster"] / 0.8,
        separation=terms["separation"] / -0.08,
        l1=terms["l1"] / 1e-4,
    )
    check(
        orthogonality=tesnet.orthogonality(bases),
        subspace_separation=tesnet.subspace_separation(bases),
        loss=loss,
    )
    check(prototypes_grad=head.prototypes.grad, conv1_weight_grad=head.add_on[0].weight.grad)
    stage.after_step()
    check(prototypes_after_step=head.prototypes)


def test_lucidppn_matches_the_authors_numbers():
    def regrouped(values, sizes):  # their channels go part by part, and ours class by class
        return values.unflatten(0, sizes).transpose(0, 1).flatten(0, 1)

    given, check = golden("lucidppn")
    head = make_recipe("lucidppn-paper", m=3).new_head(10, 5).double()
    head.shape.weight.data, head.shape.bias.data = (
        regrouped(each, (3, 5)) for each in (given["weight"].flatten(1), given["bias"])
    )
    for number, layer in enumerate(head.colour[::2]):
        for name in ("weight", "bias"):
            values = given[f"color_{name}_{number}"].double()
            assert getattr(layer, name).shape == values.shape
            getattr(layer, name).data = regrouped(values, (3, 5)) if number == 5 else values
    rgb, masks = (lucidppn.resized(given[name], 4).double() for name in ("rgb", "masks"))
    check(rgb_small=rgb, masks_small=masks)
    evidence = head(torch.cat([given["features"], given["rgb_small"]], dim=1), maps=True)
    shape, fused, alone, pooled = (
        each.unflatten(1, (5, 3))
        for each in (
            evidence.extras["shape"],
            evidence.maps,
            evidence.details["without_colour"],
            evidence.scores,
        )
    )
    terms = lucidppn.lucid_losses(shape, pooled, given["masks_small"].clamp(0, 1), given["labels"])
    (loss := sum(terms.values())).backward()
    check(
        shape_maps=shape.transpose(1, 2),
        fused_maps=fused.transpose(1, 2),
        shape_pooled=alone.mT,
        fused_pooled=pooled.mT,
        scores=evidence.logits,
    )
    check(part_loss_weighted=terms["parts"], shape_loss=terms["shape"], fused_loss=terms["fused"], loss=loss)
    check(
        weight_grad=regrouped(head.shape.weight.grad, (5, 3)),
        color_bias_5_grad=regrouped(head.colour[-1].bias.grad, (5, 3)),
    )


@pytest.mark.parametrize("name", ["convnext_atto", "torchvision/convnext_tiny"])
def test_a_dense_convnext_and_its_last_parts(name):
    backbone = Backbone(name, pretrained=False, dense=2)
    sizes = [len(backbone.part(part)) for part in ("last block", "last stage", "all")]
    assert backbone.grid == [26, 26] and 8 < sizes[0] < 14 < sizes[1] < sizes[2] / 3


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name.endswith("-paper")])
def test_the_authors_recipes_train_the_backbone_and_explain(recipe, class_folders, small, tmp_path):
    short = {"pipnet-paper": {"pretrain_epochs": 1}, "lucidppn-paper": {"m": 3}}.get(
        recipe, {"last_epochs": 1}
    )
    folder = class_folders({"jay": 6, "owl": 6})
    fitted = opal.fit(folder, tmp_path / "run", recipe, epochs=3, **small, **short)
    model, photo = opal.load(tmp_path / "run"), next(folder.glob("jay/*"))
    start = model.recipe.network(2).backbone.part("last block")[-3]
    assert not torch.equal(start, model.network.backbone.part("last block")[-3].cpu())
    assert (
        model.explain(photo).picture() == fitted.explain(photo).picture()
        and model.guide().picture().width > 300
    )


@pytest.mark.parametrize("recipe", [name for name in RECIPES if "paper" not in name])
def test_every_frozen_recipe_learns_a_small_easy_set(shared, recipe):
    birds = opal.load_data(shared / "data/cub30").split("train")
    table = birds.table[birds.table.label.str.contains("Laysan|Indigo|Cardinal|Yellow_headed")]
    table = table.assign(split=np.where(table.groupby("label").cumcount() < 20, "train", "test"))
    model = opal.fit(table, recipe=recipe, backbone="convnext_atto.d2_in1k", crop=True)
    assert opal.evaluate(model, table[["path", "label", "split", "x0", "y0", "x1", "y1"]])["accuracy"] >= 85
