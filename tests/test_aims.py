import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import opal
from opal.inference.aims import Answers, rule_for


def answers(count):
    logits = 2.5 * torch.randn(count, 3)
    return Answers(
        logits, logits.softmax(1).multinomial(1)[:, 0], torch.arange(count), torch.zeros(count).bool()
    )


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_an_aim_holds_on_new_photos_on_average(seed):
    torch.manual_seed(seed)
    new, accuracies, sensitivities = answers(20_000), [], []
    right = new.logits.argmax(1) == new.labels
    for held in (answers(600) for _ in range(30)):
        by_accuracy, by_sensitivity = (
            rule_for(held, held.logits.softmax(1), list("abc"), *aim).refers(
                new.logits.softmax(1), new.unfamiliar
            )
            for aim in [(0.9, {}), (None, {"b": 0.95})]
        )
        accuracies.append(right[~by_accuracy].float().mean())
        sensitivities.append((right | by_sensitivity)[new.labels == 1].float().mean())
    assert 0.89 < np.mean(accuracies) < 0.92 and 0.935 < np.mean(sensitivities) < 0.97


def test_many_photos_of_few_specimens_promise_nothing():
    logits, labels, none = torch.eye(2)[torch.arange(60) % 2], torch.arange(60) % 2, torch.zeros(60).bool()
    assert rule_for(Answers(logits, labels, torch.arange(60), none), logits.softmax(1), ["a", "b"], 0.95, {})
    with pytest.raises(opal.OpalError, match="too few photos"):
        rule_for(
            Answers(logits, labels, torch.arange(60) // 6, none), logits.softmax(1), ["a", "b"], 0.95, {}
        )


def test_a_rule_is_saved_followed_and_removed(run, toy, tmp_path):
    opal.load(run).save(tmp_path / "run")
    photos = [toy.table.path[15], Image.new("RGB", (99, 99), "grey")]
    with pytest.raises(opal.OpalError, match="too few photos"):
        opal.load(tmp_path / "run").aim(sensitivity={toy.classes[0]: 0.99})
    opal.load(tmp_path / "run").aim(accuracy=0.9)
    model = opal.load(tmp_path / "run")
    assert list(model.predict(photos).refer) == [why.refer for why in model.explain(photos)] == [False, True]
    assert opal.evaluate(model, toy)["accuracy_answered"] >= 90
    model.aim()
    assert "refer" not in opal.load(tmp_path / "run").predict(photos)


def test_held_out_scores_have_intervals_for_each_class(model):
    table = model.held_out.by_class()
    assert model.held_out["photos"] == 72 and (table.sensitivity_low < table.sensitivity).all()
    assert (table.specificity_low < table.specificity).all() and (
        table.specificity <= table.specificity_high
    ).all()
