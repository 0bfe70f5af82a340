import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import opal
from opal.heads.focal import focal_similarity
from opal.methods.by_stages import ByStages

GOLDEN = {
    name: torch.from_numpy(value)
    for name, value in np.load(Path(__file__).with_name("opal_head.npz")).items()
}
RIVALS = ["protopnet", "protopool", "slot-free"]


def golden_head(**switches):
    head = opal.OPALHead(GOLDEN["features"].shape[1], num_classes=6, m=3, **switches).double()
    head.load_state_dict(
        {"projection.weight": GOLDEN["weight"].view(18, -1, 1, 1), "projection.bias": GOLDEN["bias"]}
    )
    return head


def assert_golden(name, value):
    torch.testing.assert_close(
        value.reshape(GOLDEN[name].shape), GOLDEN[name], atol=1e-6, rtol=0, check_dtype=False
    )


def test_head_matches_the_authors_numbers():
    head = golden_head()
    evidence = head(GOLDEN["features"])
    loss = F.cross_entropy(evidence.logits, GOLDEN["labels"])
    loss.backward()
    assert_golden("embedding", evidence.embedding)
    assert_golden("rows", evidence.locations[..., 0])
    assert_golden("cols", evidence.locations[..., 1])
    assert_golden("logits", evidence.logits)
    assert_golden("loss", loss)
    assert_golden("weight_grad", head.projection.weight.grad)
    assert_golden("logits_no_softmax", golden_head(softmax=False)(GOLDEN["features"]).logits)
    assert_golden("logits_average_pool", golden_head(max_pool=False)(GOLDEN["features"]).logits)


@pytest.mark.parametrize("m", [1, 3, 4])
def test_gradient_is_finite_on_an_anchor(m):
    features = torch.cat([torch.ones(m), torch.zeros(m)]).view(1, -1, 1, 1).requires_grad_()
    logits = opal.OPALHead(2 * m, 2, m, projection=False, softmax=False)(features).logits
    F.cross_entropy(logits, torch.tensor([0])).backward()
    assert logits[0, 0] > -1e-3 and features.grad.isfinite().all()


shapes = st.tuples(
    st.integers(2, 5), st.integers(1, 4), st.integers(1, 5), st.integers(1, 5), st.integers(0, 99)
)


@given(shapes, st.sampled_from(["opal", "protopnet", "protopool", "slot-free-pool"]))
def test_evidence_adds_up_and_points_at_the_peak(shape, name):
    classes, m, height, width, seed = shape
    torch.manual_seed(seed)
    head = ByStages(head=name, m=m).new_head(8, classes).eval()
    for parameter in head.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    evidence = head(torch.randn(2, 8, height, width), maps=True)
    assert evidence.scores.shape[1] == len(
        getattr(head, "prototypes", range(classes * m))
    )  # shared ones are not copied
    scores = 1 - evidence.logits**2 / 2 if name == "opal" else evidence.logits
    torch.testing.assert_close(evidence.contributions.sum(-1) + evidence.remainder, scores)
    cells = evidence.locations[..., :1] * width + evidence.locations[..., 1:]
    torch.testing.assert_close(evidence.maps.flatten(2).gather(2, cells)[..., 0], evidence.maps.amax((2, 3)))


@given(shapes)
def test_mirroring_the_map_mirrors_the_boxes_and_keeps_the_logits(shape):
    classes, m, height, width, seed = shape
    torch.manual_seed(seed)
    head, features = opal.OPALHead(8, classes, m), torch.randn(2, 8, height, width)
    plain, mirrored = head(features), head(features.flip(-1))
    torch.testing.assert_close(plain.logits, mirrored.logits)
    assert torch.equal(plain.locations[..., 1], width - 1 - mirrored.locations[..., 1])


@pytest.mark.parametrize("switches", list(itertools.product([False, True], repeat=4)))
def test_every_ablation_passes_gradient_to_the_features(switches):
    features = torch.randn(2, 12, 3, 3, requires_grad=True)
    head = opal.OPALHead(12, 3, 2, *switches)
    evidence = head(features)
    F.cross_entropy(evidence.logits, torch.tensor([0, 1])).backward()
    assert features.grad.abs().sum() > 0 and (evidence.locations is not None) == head.localizes


def test_focal_similarity_sends_gradient_to_every_location():
    distances = (0.1 + torch.rand(2, 3, 4, 4)).requires_grad_()
    focal_similarity(distances, distances.amin((2, 3))).sum().backward()
    assert (distances.grad != 0).all()


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("recipe", RIVALS)
def test_a_saved_rival_has_training_patches_for_prototypes(recipe, frozen, toy, small, tmp_path):
    opal.fit(
        toy,
        tmp_path,
        recipe,
        frozen=frozen,
        epochs=2,
        epoch_steps=0,
        last_epochs=1,
        mixup=0.5,
        precision="float32",
        **small,
    )
    model = opal.load(tmp_path)
    photos = toy.checked()
    photos = photos.where(photos.table.hash.isin(model.photos.hash[model.photos.split == "train"]))
    head = model.network.head
    patches = torch.cat(
        [
            head.patches(model.network.features(each.pixels)).flatten(0, 2)
            for each in model.data_sets(photos).pixels().passes()
        ]
    )
    assert torch.cdist(head.prototypes.double(), patches.double()).amin(1).max() < 1e-3

    start = model.recipe.network(6).backbone.state_dict()
    assert (
        all(torch.equal(value, start[name]) for name, value in model.network.backbone.state_dict().items())
        == frozen
    )
    assert {"consistency", "purity", "spc", "ece"} <= set(opal.evaluate(model, toy))


def test_protopool_is_deterministic_and_one_hot_at_test_time():
    head, features = ByStages(head="protopool").new_head(8, 4), torch.randn(2, 8, 3, 3)
    assert not torch.equal(head(features).logits, head(features).logits)
    head.eval()
    assert torch.equal(head(features).logits, head(features).logits)
    assert set(head.assignment().unique().tolist()) == {0, 1} and (head.assignment().sum(-1) == 1).all()
