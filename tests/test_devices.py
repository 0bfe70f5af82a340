import pytest
import torch
from other_device import DEVICE, OtherDevice

import opal
from opal.audit import write_audit
from opal.metrics.parts import part_scores, purity
from opal.report import write_report
from opal.training.recipes import RECIPES, make_recipe


@pytest.fixture
def elsewhere():
    with OtherDevice():
        yield str(DEVICE)


@pytest.mark.parametrize(
    "fault",
    [
        lambda there: there + torch.ones(3),
        lambda there: there.numpy(),
        lambda there: there.double(),
        lambda there: torch.ones(3)[there.long()],
        lambda there: torch.nn.Linear(3, 1)(there),
        lambda there: torch.nn.functional.adaptive_avg_pool2d(there.view(1, 3, 1), (2, 1)),
    ],
)
def test_the_simulated_device_refuses_what_a_real_one_would(elsewhere, fault):
    there = torch.nn.Linear(3, 3).to(elsewhere)(torch.ones(3, device=elsewhere)).detach().sigmoid()
    assert there.device == DEVICE and fault(there.cpu()) is not None
    with pytest.raises((RuntimeError, TypeError)):
        fault(there)


@pytest.mark.parametrize(
    "recipe", [name for name in RECIPES if name not in ("protopnet-paper", "protopool-paper", "tesnet-paper")]
)
def test_every_recipe_runs_on_another_device(elsewhere, recipe, toy, tmp_path):
    data = toy.where(toy.table.index[(toy.table.index < 40) & (toy.table.index % 2 == 0)])
    short = {"last_epochs": 1, "pretrain_epochs": 1, "epochs": 2, "epoch_steps": 0}
    settings = {name: value for name, value in short.items() if name in make_recipe(recipe).settings()}
    settings |= {
        "backbone": "convnext_atto.d2_in1k",
        "size": 96,
        "ignore": [(data.table.path[0], (0, 0, 40, 40))],
    }
    first = opal.fit(data, tmp_path / "run", recipe, device=elsewhere, **settings)
    model = opal.load(tmp_path / "run", elsewhere)
    assert first.network.backbone.device == model.network.backbone.device == DEVICE
    assert (
        opal.evaluate(model, data, faithfulness=2, attacked=int(recipe in ("fast", "paper")))["photos"] == 8
    )
    if model.network.localizes:
        assert len(write_report(model, data.table.path[:2], tmp_path / "out")) == 2 and write_audit(
            model, tmp_path / "out"
        )
        assert model.explain(data.table.path[0], maps=True).versus().picture().width > 300
    if model.slot_names:
        assert opal.fit(data, like=model, device=elsewhere).slot_names == model.slot_names


def test_the_part_metrics_take_device_tensors(elsewhere):
    points, keypoints = 224 * torch.rand(2, 12, 3, 2, device=elsewhere)
    labels = torch.arange(12, device=elsewhere) % 2
    assert part_scores(points, keypoints, labels, points) == part_scores(
        points.cpu(), keypoints.cpu(), labels.cpu(), points.cpu()
    )
    assert purity(points[..., 0], keypoints, keypoints, list("abc")) == 100


def test_a_device_that_is_not_there_is_named():
    with pytest.raises(opal.OpalError, match="'cuda:99' cannot be used"):
        opal.fit("toy", device="cuda:99")
