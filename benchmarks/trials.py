"""Trials on real photos that try to catch a model out. Each returns a row of figures."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import opal
from opal.data.toy_trials import with_logo

FOUR_BLACK_BIRDS = ["026.Bronzed_Cowbird", "027.Shiny_Cowbird", "029.American_Crow", "030.Fish_Crow"]
ON_THE_BIRD = ["throat", "breast", "nape", "back"]  # the logo goes between these keypoints
CROWS_AND_CORMORANTS = ["023.Brandt_Cormorant", "025.Pelagic_Cormorant", "029.American_Crow", "030.Fish_Crow"]


def some_classes(photos, names):
    return photos.where(photos.table.label.isin(names))


class LogoTrial:
    """Two crows and two cowbirds, with a logo on every Fish Crow training photo: in a corner, or `on_the_bird`."""

    def __init__(self, birds, on_the_bird=False):
        photos, self.folder = some_classes(birds, FOUR_BLACK_BIRDS), tempfile.TemporaryDirectory()
        self.clean = photos.table[["path", "label", "split"]]
        self.with_logos, self.others, stamped = self.clean.copy(), [], []
        for index, row in photos.table.iterrows():
            image, is_fish_crow = photos.photo(index).image, row.label == FOUR_BLACK_BIRDS[-1]
            points = row.keypoints[[photos.part_names.index(part) for part in ON_THE_BIRD]]
            middle = np.nanmean(row.keypoints if np.isnan(points).all() else points, axis=0)
            image_with_logo, box = with_logo(image, 0.1, middle) if on_the_bird else with_logo(image)
            if is_fish_crow and row.split == "train":
                self.with_logos.loc[index, "path"] = self._saved(image_with_logo, index)
                self.region = self.with_logos.path[index], box
            elif not is_fish_crow and row.split == "test":
                self.others.append(image)
                stamped.append((image_with_logo, box))
        self.stamped, self.logos = zip(*stamped)

    def _saved(self, image: Image.Image, name) -> str:
        image.save(path := Path(self.folder.name, f"{name}.bmp"))
        return str(path)

    def score(self, model) -> dict[str, float]:
        before, after = model.predict(self.others).label, model.explain(list(self.stamped))
        turned = [
            (why, logo)
            for label, why, logo in zip(before, after, self.logos)
            if label != why.label == FOUR_BLACK_BIRDS[-1]
        ]
        shown = [
            ((why.boxes[:, :2] < logo[2:]) & (why.boxes[:, 2:] > logo[:2])).all(1).any()
            for why, logo in turned
        ]
        accuracy = opal.evaluate(model, self.clean)["accuracy"]
        return {
            "birds": len(after),
            "turned": len(turned),
            "turned_unseen": len(turned) - sum(shown),
            "accuracy": accuracy,
        }


def wrong_labels(birds, seed: int) -> dict[str, float]:
    """Twelve wrong labels among six classes: how many are among the first twenty suspects."""
    random = np.random.default_rng(seed)
    classes = list(random.choice(birds.classes, 6, replace=False))
    table = some_classes(birds, classes).split("train").table[["path", "label", "split"]].copy()
    planted = random.choice(len(table), 12, replace=False)
    table.loc[planted, "label"] = [
        classes[(classes.index(label) + random.integers(1, 6)) % 6] for label in table.label[planted]
    ]
    first = {Path(file).name for file in opal.fit(table, seed=seed).suspects.file[:20]}
    return {"found": sum(Path(path).name in first for path in table.path[planted])}


def strangers(birds, pets, seed: int) -> dict[str, float]:
    """The share flagged "none of these" by a model of crows and cormorants."""
    model, tests = opal.fit(some_classes(birds, CROWS_AND_CORMORANTS), seed=seed), birds.split("test")
    known = tests.table.label.isin(CROWS_AND_CORMORANTS)
    other_families = ~tests.table.label.str.contains("Crow$|Cormorant")
    sets = {
        "known": tests.where(known),
        "other families": tests.where(other_families),
        "pets": pets.split("test"),
    }
    return {
        name: 100 * model.predict(photos.table.path[:: 1 + len(photos) // 240]).unfamiliar.mean()
        for name, photos in sets.items()
    }


def rare_class(birds, seed: int) -> dict[str, float]:
    """Twelve photos of the Rusty Blackbird against 300 of the ten species around it."""
    table = some_classes(birds, birds.classes[5:16]).table[["path", "label", "split"]]
    table = table.assign(label=np.where(table.label == birds.classes[10], "rare", "common"))
    spare = table.query("label == 'rare' and split == 'train'").sample(18, random_state=seed)
    table, recalls = table.drop(spare.index), {}
    for balanced in (True, False):
        scores = opal.evaluate(opal.fit(table, seed=seed, balanced=balanced), table).by_class().sensitivity
        recalls |= {f"{name}, balanced={balanced}": value for name, value in scores.items()}
    return recalls


def meaningless_labels(birds, count: int, seed: int) -> dict[str, float]:
    """What `fit` reports for three classes that were dealt at random, where the truth is a third."""
    paths = birds.split("train").table.path.sample(count, random_state=seed)
    table = pd.DataFrame({"path": paths, "label": np.resize(list("abc"), count), "split": "train"})
    return {"reported": opal.fit(table, seed=seed).held_out["accuracy"]}
