"""What each piece of the default earns, for results/ablation.csv. Usage: ablation.py NAME DATA [VARIANT...]

Only training photos are scored, out of fold, with each class counted equally. On Waterbirds the score is that of the
worst group of validation photos. Four names make their own data: "toy blemishes" and "toy logo" from nothing, and
"43 alike birds" and "rare classes" from CUB.
"""

import math
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from measuring import chosen_by, record

import opal
from opal.building.preparing import prepare
from opal.data.toy import draw_bird, species_traits
from opal.data.toy_trials import with_blemish, with_logo
from opal.second_look.constants import CONSTANTS
from opal.second_look.finder import Finder
from opal.support.processes import seed_generators
from opal.training.held_out import logits_of
from opal.training.method import Task
from opal.training.recipes import make_recipe
from opal.training.trials import Trial

MOST_PHOTOS, ALIKE = 1300, "Flycatcher|Gull|Sparrow|Tern"


def constant(**values):
    return partial(patch.dict, vars(CONSTANTS), values)


def replaced(target, replacement):
    return partial(patch, target, replacement)


VARIANTS = {  # the settings of each, and what it changes in the code
    "the default": ({}, nullcontext),
    "one box": ({"m": 1, "cover": 0.25}, nullcontext),
    "five small boxes": ({"m": 5, "side": CONSTANTS.small_side}, nullcontext),
    "no medium or large box": ({"side": CONSTANTS.small_side}, nullcontext),
    "no large box": ({"cover": 0.25}, nullcontext),
    "no parts": ({"where": "spots"}, nullcontext),
    "no spots": ({"where": "parts"}, nullcontext),
    "a spot read by its class token": (
        {},
        partial(patch.object, Finder, "reading", lambda _, slot, all: all[:, 0]),
    ),
    "no contrast with other classes": ({}, constant(spot_contrast=0)),
    "no second search for spots": ({}, constant(spot_wide_factor=math.inf)),
    "no weights against backgrounds": (
        {},
        replaced("opal.second_look.method.against_backgrounds", lambda trial, *_: trial),
    ),
    "no kernel classifier": ({}, constant(kernel_photos=0)),
    "no correction for rare classes": ({}, replaced("opal.maths.discriminant.own_noise", lambda *_: 0)),
}


def toy_trial(kinds, change, folder, species: int):
    """48 birds of so many `species`, whose class is the way that they were changed."""
    random, rows = np.random.default_rng(1), []
    for number in range(48):
        bird = draw_bird(species_traits(species).iloc[random.integers(species)], random)[0]
        kind = kinds[number % len(kinds)]
        change(bird, kind, random).save(path := Path(folder, f"{number}.png"))
        rows.append({"path": str(path), "label": kind or "plain", "split": "train"})
    return pd.DataFrame(rows)


def blemished_beside_a_logo(bird, kind, random):
    """The logo is odder than the blemish, and says nothing."""
    return with_blemish(with_logo(bird, 0.07, random.uniform(0.1, 0.9, 2) * bird.size)[0], kind, random)[0]


def table_for(name: str, data: str, folder: str) -> pd.DataFrame:
    if name == "toy blemishes":
        return toy_trial(["scratch", "stain", None], blemished_beside_a_logo, folder, species=1)
    if name == "toy logo":
        return toy_trial(
            ["logo", None], lambda bird, kind, _: with_logo(bird)[0] if kind else bird, folder, species=6
        )
    table = opal.load_data(data).table
    if name in ("43 alike birds", "rare classes"):
        table = table[table.label.str.contains(ALIKE) & (table.split == "train")]
    if name == "rare classes":  # every second species keeps 6 photos
        table = table[(table.groupby("label").ngroup() % 2 == 0) | (table.groupby("label").cumcount() < 6)]
    return table


def fitted(training: pd.DataFrame, settings: dict):
    recipe = make_recipe(**settings)
    photos = prepare(training, recipe)
    seed_generators(0)
    network = recipe.network(len(photos.classes)).eval()
    task = Task(photos, photos.classes, recipe.data_sets(network, photos, photos.classes))
    return recipe, task, recipe.fit(network, task)


def answers(recipe, task, result, validation, as_probe: bool) -> pd.DataFrame:
    """Whether each scored photo is `right`, with its `label` and its `group`."""
    trial = Trial.of(task.photos.table, result.first_looks.labels)
    summaries = result.first_looks.summaries(task.training)[:, None] if as_probe else None
    if validation is None:
        table = task.photos.table.iloc[result.held_out.indices]
        logits = trial.logits(summaries)[result.held_out.indices] if as_probe else result.held_out.logits
    else:
        data, rows = recipe.data_sets(task.data.network, validation, task.classes), range(len(validation))
        table, logits = validation.table, logits_of(data.network, data.plain(), list(rows))
        if as_probe:
            logits = trial.fitted(summaries)(data.first_looks().summaries(rows)[:, None]).sum(-1)
        table = table.assign(group=rows)
    return table.assign(right=np.array(task.classes)[logits.argmax(1)] == table.label).reset_index(drop=True)


def shares(table: pd.DataFrame) -> pd.Series:
    """How much each photo counts in the score."""
    if "background" not in table:
        return 1 / table.groupby("label").label.transform("size") / table.label.nunique()
    rates = table.groupby(["label", "background"]).right.transform("mean")
    return (rates == rates.min()) / (rates == rates.min()).sum()


def scored(table: pd.DataFrame, default: pd.DataFrame) -> dict[str, float]:
    """The score, and the standard error of its difference from the default's, photo by photo."""
    changes = table.right.astype(float) - default.right
    by_group = (shares(table) * (changes - shares(table) @ changes)).groupby(table.group).sum()
    return {
        "photos": len(table),
        "score": 100 * shares(table) @ table.right,
        "error": 100 * math.hypot(*by_group),
    }


def main(name: str, data: str = "", *named: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = table_for(name, data, folder)
        table = table[[each for each in ("path", "label", "split", "group", "background") if each in table]]
        training, validation = table[table.split == "train"], None
        if name != "CUB":  # the kernel classifier needs them all
            training = training.sample(min(len(training), MOST_PHOTOS), random_state=0).sort_index()
        if "background" in table:
            validation = opal.load_data(table[table.split == "val"]).checked()
        for variant in ["the default", *(named or list(VARIANTS)[1:])]:
            settings, change = VARIANTS[variant]
            with change():
                recipe, task, result = fitted(training, settings)
                outcomes = {variant: answers(recipe, task, result, validation, as_probe=False)}
            if variant == "the default":
                default = outcomes[variant]
                outcomes["a probe of the whole photo"] = answers(
                    recipe, task, result, validation, as_probe=True
                )
            slots = chosen_by(task.data.network)
            for title, outcome in outcomes.items():
                row = {"data": name, "recipe": title, "seed": 0, "backbone": recipe.backbone}
                record("ablation", row | scored(outcome, default) | {"slots": slots * (title == variant)})


if __name__ == "__main__":
    main(*sys.argv[1:])
