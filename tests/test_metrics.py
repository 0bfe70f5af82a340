import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import opal
from opal.metrics.classification import classification_scores
from opal.metrics.collapse import spatial_collapse
from opal.metrics.parts import part_scores, peaks, purity
from opal.training.confidence import fit_temperature, fit_threshold

HIDDEN = [np.nan, np.nan]


def test_consistency_and_stability_match_huang_et_al(shared):
    golden = np.load(shared / "golden/part_metrics.npz")
    photos = opal.load_data(shared / "data/cub30/CUB_200_2011").split("test").checked()
    photos = photos.where([photos.table.id.tolist().index(each) for each in golden["image_ids"]])
    scores = part_scores(
        peaks(golden["maps"]),
        photos.keypoints(crop=True),
        photos.labels(photos.classes),
        peaks(golden["noisy_maps"]),
    )
    assert scores["consistency"] == pytest.approx(25.33, abs=0.05)
    assert scores["stability"] == pytest.approx(60.36, abs=0.05)


def test_a_case_worked_on_paper():
    # One class, five photos. The tail is hidden in the last two.
    keypoints = [[[50, 50], [200, 200]]] * 3 + [[[50, 50], HIDDEN]] * 2
    points = np.array(
        [
            [[86, 14]] * 4 + [[87, 50]],  # the beak, at the window's very edge, in 4 of 5: consistent
            [[200, 200]] * 5,  # the tail in all 3 that show it: consistent
            [[50, 50]] * 3 + [[120, 120]] * 2,  # the beak in 3 of 5: not
            [[50, 50]] * 5,  # the beak again: consistent, but no new part
        ]
    ).transpose(1, 0, 2)
    noisy = points.copy()
    noisy[0, 0], noisy[1, 1], noisy[4, 2] = (
        [120, 120],
        [190, 190],
        [130, 130],
    )  # only the first changes its hits
    scores = part_scores(points, keypoints, [7] * 5, noisy)
    assert scores == pytest.approx(
        {"consistency": 75, "stability": 95, "parts_covered": 2, "off_object": 25, "hit_rate": 85}
    )


def test_purity_merges_sides_and_counts_only_photos_that_show_the_part():
    keypoints = (
        [[[10, 10], HIDDEN]] * 3
        + [[HIDDEN, [10, 10]]] * 3
        + [[[90, 90], HIDDEN]] * 2
        + [[HIDDEN, HIDDEN]] * 2
    )
    keypoints += [[[10, 10], HIDDEN]] * 5  # weaker than the ten above
    assert (
        purity(-np.arange(15)[:, None], np.full((15, 1, 2), 20), keypoints, ["left eye", "right eye"]) == 75
    )


@given(st.integers(0, 999))
def test_peaks_equal_bicubic_upsampling(seed):
    maps = torch.rand(3, 2, 5, 9, generator=torch.Generator().manual_seed(seed))
    large = torch.nn.functional.interpolate(maps, (224, 224), mode="bicubic").flatten(2)
    x, y = peaks(maps).unbind(-1)
    torch.testing.assert_close(large.gather(2, (224 * y + x)[..., None])[..., 0], large.amax(2))


@given(st.integers(0, 999))
def test_part_scores_ignore_the_order_of_photos(seed):
    random = np.random.default_rng(seed)
    arrays = (
        random.uniform(0, 99, (12, 3, 2)),
        random.uniform(0, 99, (12, 4, 2)),
        np.arange(12) % 3,
        random.uniform(0, 99, (12, 3, 2)),
    )
    order = random.permutation(12)
    assert part_scores(*arrays) == pytest.approx(part_scores(*(each[order] for each in arrays)))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=8))
def test_collapse_follows_its_formula(cells):
    assert spatial_collapse([cells]) == pytest.approx(100 * (1 - (len(set(cells)) - 1) / (len(cells) - 1)))


def test_two_classes_and_one():
    probabilities = torch.tensor([[0.9, 0.1], [0.4, 0.6], [0.45, 0.55], [0.2, 0.8]])
    scores = classification_scores(probabilities, torch.tensor([0, 0, 1, 1]))
    assert scores["auc"] == roc_auc_score([0, 0, 1, 1], probabilities[:, 1])
    assert [
        scores[name] for name in ("accuracy", "sensitivity", "specificity", "precision")
    ] == pytest.approx([75, 75, 75, 250 / 3])
    assert not {"auc", "specificity", "top5"} & set(
        classification_scores(probabilities, torch.zeros(4).long())
    )


@pytest.mark.parametrize("temperature", [0.002, 0.1, 5])
def test_the_temperature_is_recovered(temperature):
    torch.manual_seed(0)
    true_logits = 2 * torch.randn(4000, 10)
    assert fit_temperature(
        true_logits * temperature, true_logits.softmax(1).multinomial(1)[:, 0]
    ) == pytest.approx(temperature, rel=0.06)


@given(st.integers(19, 300))
def test_the_threshold_flags_at_most_one_new_photo_in_twenty(count):
    values = torch.randn(count, generator=torch.Generator().manual_seed(count))
    assert 0.025 < (values <= fit_threshold(values)).sum() / (count + 1) <= 0.05
