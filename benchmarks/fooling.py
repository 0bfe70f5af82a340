"""Attempts to fool the default recipe, for the results page. Usage: fooling.py CUB30 PETS3 [SECTION...]"""

import sys
from functools import partial

import pandas as pd
import trials

import opal


def over_seeds(title: str, measure, seeds=range(3)) -> None:
    rows = pd.DataFrame([measure(seed) for seed in seeds]).astype(float)
    print(f"\n{title}\n{rows.agg(['mean', 'std', 'max']).round(3).to_string()}", flush=True)


def logo_trial(trial, data, **settings):
    return lambda seed: trial.score(opal.fit(data, seed=seed, **settings))


def shortcuts(birds, pets) -> None:
    for place, on_the_bird in [("in a corner", False), ("on the bird", True)]:
        trial = trials.LogoTrial(birds, on_the_bird)
        over_seeds(f"trained without a logo, tested with one {place}", logo_trial(trial, trial.clean))
        over_seeds(f"logo {place}", logo_trial(trial, trial.with_logos))
        over_seeds(f"logo {place}, ignored", logo_trial(trial, trial.with_logos, ignore=[trial.region]))


def suspects(birds, pets) -> None:
    over_seeds("wrong labels, of 12", lambda seed: trials.wrong_labels(birds, seed))


def strangers(birds, pets) -> None:
    over_seeds("none of these, %", lambda seed: trials.strangers(birds, pets, seed))


def rare_classes(birds, pets) -> None:
    over_seeds("recall of a rare class", lambda seed: trials.rare_class(birds, seed))


def optimism(birds, pets) -> None:
    for count in (30, 150):
        over_seeds(f"{count} random labels", partial(trials.meaningless_labels, birds, count), range(5))


if __name__ == "__main__":
    sections = {each.__name__: each for each in (shortcuts, suspects, strangers, rare_classes, optimism)}
    for section in sys.argv[3:] or sections:
        sections[section](*map(opal.load_data, sys.argv[1:3]))
