"""What a researcher brings: a trained network, a backbone, a method, and edits to any of them."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import opal
from opal.heads.evidence import Evidence, Weights, register_head, strongest
from opal.networks.network import Network
from opal.second_look.constants import CONSTANTS
from opal.support.code import code_fingerprint, was_edited
from opal.training.method import Fitted, Method, register_method
from opal.training.recipes import RECIPES, make_recipe

TINY = {"backbone": "test_vit", "pretrained": False, "size": 32, "precision": "float32"}


class Colours(nn.Module):
    """A prototype network whose prototypes are colours, with a bias."""

    def __init__(self):
        super().__init__()
        self.prototypes, self.last = nn.Parameter(torch.rand(12, 3)), nn.Linear(12, 6)

    def forward(self, photos):
        cells = nn.functional.avg_pool2d(photos, 32)
        maps = -(cells[:, None] - self.prototypes[..., None, None]).square().sum(2)
        return self.last(maps.amax((2, 3))), maps


@pytest.mark.parametrize("recipe", [name for name in RECIPES if "-paper" not in name])
def test_every_recipe_keeps_the_contract(recipe):
    short = {"epochs": 1, "epoch_steps": 0, "last_epochs": 1}
    short = {name: value for name, value in short.items() if name in make_recipe(recipe).settings()}
    model = opal.check_method(recipe, backbone="convnext_atto.d2_in1k", size=96, precision="float32", **short)
    assert len(model.classes) == 3


def test_a_false_claim_to_be_sealed_is_caught():
    class Leaky(Network):
        sealed = True

        def __init__(self):
            super().__init__(224, [7, 7])
            self.colours = Colours()

        def read(self, photos, maps):
            found = self.colours(photos)[1][:, :3]
            scores, locations = strongest(found)
            scores = scores + photos.mean((1, 2, 3))[:, None]
            weights = Weights.apart(torch.ones(3, 1))
            return Evidence(
                logits=scores,
                embedding=scores,
                scores=scores,
                locations=locations,
                weights=weights,
                maps=found,
            )

    @register_method("leaky")
    class Untrained(Method):
        def network(self, num_classes):
            return Leaky()

        def fit(self, network, task):
            return Fitted(task.validated())

    with pytest.raises(opal.OpalError, match="no pixel outside"):
        opal.check_method("leaky")


def test_a_wrapped_network_is_scored_explained_and_left_unchanged(toy, tmp_path):
    torch.manual_seed(0)
    network = Colours()
    before = network.prototypes.clone()
    nn.init.uniform_(
        network.last.weight, 0.5, 1
    )  # so that every prototype is shown, and only the bias remains
    model = opal.wrap(network, network.last.weight, toy, tmp_path)
    why, logits = model.explain(toy.table.path[15]), network(toy.photo(15).pixels(224)[None] / 255)[0][0]
    assert why.contributions.sum() + why.remainder == pytest.approx(logits.max().item(), abs=1e-4)
    assert why.remainder == pytest.approx(network.last.bias[logits.argmax()].item(), abs=1e-4)
    scores = opal.evaluate(opal.load(tmp_path, module=Colours()), toy, faithfulness=2)
    assert {"consistency", "deletion_auc", "insertion_auc", "prototypes", "pac_attack"} <= set(scores)
    assert scores["accuracy"] == opal.evaluate(model, toy)["accuracy"] and scores["prototypes"] == 12
    assert torch.equal(network.prototypes, before) and network.training


def test_a_wrapped_networks_classes_and_prototypes_are_its_own(toy, tmp_path):
    torch.manual_seed(0)
    network = Colours()
    nn.init.uniform_(network.last.weight, 0.5, 1)
    labels = [8, 9, 10, 11, 12, 13]
    table = toy.table[["path", "split"]].assign(label=np.repeat(labels, 20))
    with pytest.raises(opal.OpalError, match="classes="):
        opal.wrap(network, network.last.weight, table)
    opal.wrap(network, network.last.weight, table, tmp_path, classes=labels, m=2)
    model, theirs = (
        opal.load(tmp_path, module=Colours()),
        network(toy.photo(15).pixels(224)[None] / 255)[0][0],
    )
    ours = dict(zip(model.classes, model.logits(toy.table.path[15])[0].tolist()))
    assert [ours[str(label)] for label in labels] == pytest.approx(theirs.tolist(), abs=1e-4)
    scores = opal.evaluate(model, table)
    assert (scores["prototypes"], scores["boxes"]) == (12, 2) and scores["prototypes_in_explanation"] > 6


def test_modules_that_differ_only_in_a_layer_are_different_runs(toy, tmp_path):
    stem, settings = nn.Conv2d(3, 8, 16, stride=16), {"recipe": "random-start", "size": 64, "epochs": 1}
    opal.fit(toy, tmp_path, backbone=nn.Sequential(stem, nn.ReLU()), **settings)
    opal.fit(toy, tmp_path, backbone=nn.Sequential(stem, nn.ReLU()), **settings)
    with pytest.raises(opal.OpalError):
        opal.fit(toy, tmp_path, backbone=nn.Sequential(stem, nn.Tanh()), **settings)


def test_an_edit_to_the_defaults_constants_is_noticed(monkeypatch):
    before = code_fingerprint(make_recipe().classes_of_code())
    monkeypatch.setitem(vars(CONSTANTS), "small_side", 0.3)
    assert was_edited(before, code_fingerprint(make_recipe().classes_of_code()))


def test_a_model_from_transformers_is_a_backbone(toy):
    transformers = pytest.importorskip("transformers", reason="`make colab` runs it")
    small = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 112}
    vit = transformers.Dinov2Model(transformers.Dinov2Config(**small))
    cnn = transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[16, 32], depths=[1, 1]))
    for module, grid in [(vit, [8, 8]), (cnn, [14, 14])]:
        model = opal.fit(toy.where(range(40)), backbone=module, size=112, m=2)
        assert model.network.grid == grid and model.explain(toy.table.path[15]).boxes.shape == (2, 4)


def test_an_edit_to_a_backbones_forward_is_noticed(toy):
    class Pooled(nn.Module):
        def forward(self, photos):
            return nn.functional.pixel_unshuffle(nn.functional.avg_pool2d(photos, 4), 4)

    model = opal.fit(toy, recipe="random-start", backbone=Pooled(), size=64, epochs=2)
    before = opal.evaluate(model, toy).probabilities
    Pooled.forward = lambda self, photos: nn.functional.pixel_unshuffle(
        nn.functional.avg_pool2d(1 - photos, 4), 4
    )
    after = opal.evaluate(model, toy).probabilities
    assert not torch.allclose(before, after, atol=0.01)
    assert sorted(after.amax(1).tolist()) == pytest.approx(
        sorted(model.predict(toy.split("test")).confidence), abs=0.02
    )


def test_a_finished_run_does_not_stand_for_an_edited_head(tmp_path):
    @register_head("edited")
    class Edited(opal.OPALHead):
        def extra_losses(self, evidence, batch):
            return {"size": 0.1 * evidence.scores.mean()}

    figures, settings = [], {"recipe": "random-start", "head": "edited", "epochs": 2, **TINY}
    for _ in range(2):
        opal.fit("toy", tmp_path, callback=figures.append, **settings)
    assert [each["epoch"] for each in figures] == [1, 2]
    assert figures[0]["loss"] == pytest.approx(figures[0]["loss_size"] + figures[0]["loss_cross-entropy"])

    Edited.extra_losses = lambda self, evidence, batch: {"size": 0.2 * evidence.scores.mean()}
    with pytest.raises(opal.OpalError, match="code"):
        opal.fit("toy", tmp_path, **settings)


def test_compare_gives_paired_intervals_and_resumes(toy, tmp_path, monkeypatch):
    settings = {"recipe": "random-start", "backbone": "convnext_atto.d2_in1k", "size": 96, "crop": True}
    recipes = {"trained": settings, "50% & less": settings | {"epochs": 1, "learning_rate": 1e-9}}
    table = opal.compare(toy, recipes, seeds=3, out=tmp_path)
    untrained = table.loc["50% & less"]
    assert untrained.accuracy_difference == pytest.approx(untrained.accuracy - table.accuracy["trained"])
    assert (
        untrained.accuracy_difference_low
        < untrained.accuracy_difference
        < untrained.accuracy_difference_high
        < 0
    )
    assert (
        r"50\% \& less" in (tmp_path / "table.tex").read_text()
        and len(pd.read_csv(tmp_path / "runs.csv")) == 6
    )
    monkeypatch.setattr("opal.comparing.fit", None)
    assert opal.compare(toy, recipes, seeds=3, out=tmp_path).equals(table)


def test_a_table_can_carry_keypoints(quick_model, toy):
    table = toy.table[["path", "label", "split"]].copy()
    for number, part in enumerate(toy.part_names):
        table[[f"{part}_x", f"{part}_y"]] = [points[number] for points in toy.table.keypoints]
    ours, in_cubs_layout = (opal.evaluate(quick_model, data) for data in (table, toy))
    assert ours["hit_rate"] == pytest.approx(in_cubs_layout["hit_rate"])


def test_compare_refuses_a_seed_in_a_recipe():
    with pytest.raises(opal.OpalError, match="seeds="):
        opal.compare("toy", {"mine": {"seed": 3}})
