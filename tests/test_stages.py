from dataclasses import replace

import pytest
import torch

import opal
from opal.heads.evidence import register_head
from opal.heads.stages import per_photo

TINY = {"backbone": "test_vit", "pretrained": False, "size": 32, "precision": "float32", "batch_size": 40}


@pytest.mark.parametrize(
    ("mark", "sizes"), [(lambda loss: loss, [40, 20]), (per_photo, [6, 6, 6, 6, 6, 6, 4, 6, 6, 6, 2])]
)
def test_a_loss_sees_the_whole_batch_unless_it_says_otherwise(mark, sizes):
    seen = []

    @register_head("counting")
    class Counting(opal.OPALHead):
        @mark
        def extra_losses(self, evidence, batch):
            seen.append(len(batch.labels))
            return {}

    opal.fit("toy", recipe="paper", head="counting", epochs=1, **TINY)
    assert seen == (sizes if not torch.cuda.is_available() else [40, 20])


def test_a_stage_owns_its_loss_views_optimiser_and_schedule():
    rates, pairs = [], []

    def agreement(evidence, batch):
        pairs.append((batch.labels.chunk(2), batch.pixels.chunk(2)))
        return {"agreement": torch.dist(*evidence.embedding.chunk(2))}

    def descent(groups):
        optimiser = torch.optim.SGD(groups)
        optimiser.register_step_pre_hook(lambda *_: rates.append(groups[0]["lr"]))
        return optimiser

    @register_head("two-views")
    class TwoViews(opal.OPALHead):
        def stages(self, plain):
            return [
                replace(plain, losses=[agreement], views=2, optimiser=descent, schedule=lambda done: 1 - done)
            ]

    opal.fit("toy", recipe="paper", head="two-views", epochs=2, learning_rate=0.6, **TINY)
    assert rates == pytest.approx([0.6, 0.4, 0.3, 0.1])
    for labels, pixels in pairs:
        assert torch.equal(*labels) and not torch.equal(*pixels)


@pytest.mark.parametrize("frozen", [True, False])
def test_mirroring_trains_on_other_pixels(frozen):
    plain, mirrored = (
        opal.fit("toy", recipe="paper", frozen=frozen, augment=each, epochs=1, **TINY)
        for each in ("none", "mirror")
    )
    assert plain.history.loss[0] != mirrored.history.loss[0]


def test_only_heads_with_slots_get_names_and_slot_by_slot_contrasts(model, toy, small):
    rival = opal.fit(toy, recipe="protopool", epochs=1, **small)
    with pytest.raises(opal.OpalError, match="no slots"):
        rival.name_slots({0: "beak"})
    for each, rows in [(model, len(model.slot_names) + 1), (rival, 11)]:
        contrast = each.explain(toy.table.path[0]).versus()
        margin = [why.contributions.sum() + why.remainder for why in (contrast.chosen, contrast.rival)]
        assert len(contrast.table()) == rows
        assert contrast.table().difference.sum() == pytest.approx(margin[0] - margin[1], abs=1e-5)


def test_uneven_lists_with_absent_prototypes_are_explained_and_scored(toy, tmp_path):
    @register_head("uneven")
    class Uneven(opal.OPALHead):
        def forward(self, features, maps=False):
            evidence = super().forward(features, maps)
            lists = evidence.weights.prototypes.clone()
            lists[:, -1] = -1
            present = (torch.arange(30, device=lists.device) % 5 > 0).expand(len(features), -1)
            return replace(evidence, present=present, weights=replace(evidence.weights, prototypes=lists))

    why = opal.fit(toy, tmp_path, "paper", head="uneven", epochs=1, **TINY).explain(toy.table.path[0])
    assert why.numbers == [1, 2, 3] and why.boxes.shape == (3, 4) and why.versus().picture().width > 500
