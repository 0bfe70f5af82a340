import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import opal
from opal.data.toy import write_toy_birds
from opal.maths.part_discriminants import discriminants
from opal.training.features import FirstLooks


@pytest.fixture(scope="module")
def model():
    return opal.fit("toy", recipe="part-start")


@pytest.mark.parametrize("recipe", ["fast", "part-start"])
@pytest.mark.parametrize("m", [1, 3, 10])
def test_two_classes_of_five_photos(class_folders, m, recipe):
    photos = opal.load_data(class_folders({"jay": 5, "owl": 5})).table.assign(split="train")
    model = opal.fit(photos, recipe=recipe, m=m)
    new = class_folders({"jay": 8, "owl": 8}, "new", skip=12)
    assert opal.evaluate(model, new)["accuracy"] > 85
    assert model.explain(next(new.glob("jay/*"))).boxes.shape == (m, 4)


def test_the_part_start_beats_a_random_start_on_parts(model, toy):
    ours, random = opal.evaluate(model, toy), opal.evaluate(opal.fit(toy, recipe="random-start"), toy)
    assert ours["accuracy"] > 90 and ours["consistency"] > random["consistency"] + 10
    assert ours["parts_covered"] > random["parts_covered"]


def test_keypoints_and_test_photos_never_enter_training(model, toy):
    bare = opal.fit(toy.split("train").table[["path", "label", "split"]], recipe="part-start")
    assert torch.equal(bare.network.head.projection.weight, model.network.head.projection.weight)
    assert not any(bare.slot_names) and len(set(model.slot_names) & set(toy.part_names)) >= 3


def test_woodbury_gives_the_direct_solution():
    torch.manual_seed(0)
    within, differences = torch.randn(9, 2, 4), torch.randn(3, 2, 4)
    pooled, joint = within.flatten(0, 1).T @ within.flatten(0, 1), within.flatten(1).T @ within.flatten(1)
    block = pooled / pooled.diag().mean() + (0.25 + 4 / 18) * torch.eye(4)
    direct = torch.linalg.solve(
        joint / joint.diag().mean() + torch.block_diag(block, block), differences.flatten(1).T
    ).T
    assert torch.cosine_similarity(discriminants(within, differences).flatten(1), direct).min() > 0.9999


def test_an_explanation_is_its_prediction(model, toy):
    tests = toy.split("test").where(range(0, 48, 6))
    whys, predictions = model.explain(list(tests.table.path)), model.predict(tests.table.path)
    assert [why.label for why in whys] == list(predictions.label)
    scores = np.array([why.contributions.sum() for why in whys])
    assert -np.sqrt(2 - 2 * scores) == pytest.approx(model.logits(tests.table.path).amax(1).numpy(), abs=1e-6)
    assert sorted(predictions.confidence) == pytest.approx(
        sorted(opal.evaluate(model, tests).probabilities.amax(1).tolist()), abs=0.02
    )


def test_a_box_is_a_crop_in_the_photos_own_pixels(model, toy):
    bird = toy.photo(0).image
    tight, padded = (
        model.explain(bird),
        model.explain(ImageOps.expand(bird, 70), box=(70, 70, 70 + bird.width, 70 + bird.height)),
    )
    assert padded.boxes - 70 == pytest.approx(tight.boxes, abs=1e-3)


def test_a_cropped_model_asks_once_for_a_tight_photo(toy, small):
    model = opal.fit(toy, crop=True, **small)
    with pytest.warns(UserWarning, match="tight photo") as said:
        for _ in range(2):
            model.explain(toy.table.path[0])
    assert len(said) == 1


def test_a_part_out_of_view_counts_for_less_and_a_blank_is_unfamiliar(model, toy):
    slot, whole, hidden = model.slot_names.index("leg"), [], []
    for index in toy.table.index[toy.table.split == "test"][::4]:
        bird, truth = toy.photo(index).image, toy.table.label[index]
        whole.append(model.explain(bird).of(truth))
        x, y = toy.table.keypoints[index][toy.part_names.index("leg")].astype(int)
        bird.paste((165, 198, 155), (x - 40, y - 22, x + 40, y + 35))
        hidden.append(model.explain(bird).of(truth))
    assert (
        np.mean([one.contributions[slot] > other.contributions[slot] for one, other in zip(whole, hidden)])
        > 0.8
    )
    for why in whole + hidden:
        assert list(why.weak) == list(why.contributions < why.contributions.max() / 5)
    assert model.explain(Image.new("RGB", (99, 99), "grey")).unfamiliar


def test_the_cache_follows_content_and_survives_damage(tmp_path, small, monkeypatch):
    monkeypatch.setenv("OPAL_CACHE", str(tmp_path / "cache"))
    folder, cached, passes = write_toy_birds(tmp_path / "birds", 2, 5, 1), FirstLooks.cached, []

    def counted(self, indices, tags, compute):
        return cached(self, indices, tags, lambda rows: passes.append(len(rows)) or compute(rows))

    monkeypatch.setattr(FirstLooks, "cached", counted)

    def computed(data=folder, **changes):
        passes.clear()
        opal.fit(data, **small | {"recipe": "part-start"} | changes)
        return sum(passes)

    assert computed() == 10
    assert (
        computed(shutil.copytree(folder, tmp_path / "copy"), seed=1)
        == computed(recipe="protopnet", epochs=1)
        == 0
    )
    features = sorted(tmp_path.glob("cache/features/*.safetensors"), key=lambda path: path.stat().st_size)
    features[-5].write_bytes(b"half")
    assert computed() == 1
    ImageOps.mirror(Image.open(path := opal.load_data(folder).table.path[0])).save(path)
    assert computed() == 1
    assert computed(crop=True) == computed(size=96) == 10
    assert opal.clear_cache() > 0 and computed() == 10


def test_a_denser_map_is_not_served_from_a_coarser_one(toy):
    settings = {"recipe": "random-start", "backbone": "convnext_atto.d2_in1k", "size": 64, "epochs": 1}
    for dense, side in [(0, 2), (1, 3)]:
        model = opal.fit(toy.where(range(0, 40, 2)), dense=dense, **settings)
        assert model.batches(toy.where([0]).checked())[[0]].features.shape[2:] == (side, side)
