"""The results page's figures for the default recipe. Usage: quality.py CUB30 PETS3 TILES_CSV [SECTION...]"""

import sys
from functools import partial

import pandas as pd
import trials

import opal

MEASURES = ["accuracy", "cover", "consistency", "stability", "parts_covered", "purity", "ece", "unfamiliar"]
MEASURES += ["pointing", "pointing_random", "pointing_any", "blame", "blame_random"]


def over_seeds(title: str, measure, seeds=range(3)) -> None:
    rows = pd.DataFrame([measure(seed) for seed in seeds]).astype(float)
    print(f"\n{title}\n{rows.agg(['mean', 'std', 'max']).round(3).to_string()}", flush=True)


def scored(data, fitted_on=None, **settings):
    def measure(seed):
        model = opal.fit(data if fitted_on is None else fitted_on, seed=seed, **settings)
        scores = opal.evaluate(model, data)
        return {name: scores[name] for name in MEASURES if name in scores} | {
            "reported": trials.reported_accuracy(model)
        }

    return measure


def accuracy(birds, pets, tiles) -> None:
    backbone = opal.fit("toy").network.backbone
    for title, data, crop in [
        ("cub30, whole", birds, False),
        ("cub30, cropped", birds, True),
        ("pets3", pets, False),
        ("tiles", tiles, False),
    ]:
        over_seeds(title, scored(data, crop=crop))
        print(f"linear probe: {trials.linear_probe(backbone, data, crop):.1f}", flush=True)
    over_seeds("tiles, fitted without the group column", scored(tiles, tiles.table.drop(columns="group")))
    over_seeds("toy birds", scored("toy"))


def logo_trial(trial, data, **settings):
    return lambda seed: trial.score(opal.fit(data, seed=seed, **settings))


def shortcuts(birds, pets, tiles) -> None:
    for place, on_the_bird in [("in a corner", False), ("on the bird", True)]:
        trial = trials.LogoTrial(birds, on_the_bird)
        over_seeds(f"trained without a logo, tested with one {place}", logo_trial(trial, trial.clean))
        over_seeds(f"logo {place}", logo_trial(trial, trial.marked))
        over_seeds(f"logo {place}, ignored", logo_trial(trial, trial.marked, ignore=[trial.mark]))


def suspects(birds, pets, tiles) -> None:
    over_seeds("wrong labels, of 12", lambda seed: trials.wrong_labels(birds, seed))


def strangers(birds, pets, tiles) -> None:
    over_seeds("none of these, %", lambda seed: trials.strangers(birds, pets, seed))


def rare_classes(birds, pets, tiles) -> None:
    over_seeds("recall of a rare class", lambda seed: trials.rare_class(birds, seed))


def optimism(birds, pets, tiles) -> None:
    for count in (30, 150):
        over_seeds(f"{count} random labels", partial(trials.meaningless_labels, birds, count), range(5))


if __name__ == "__main__":
    sections = {
        each.__name__: each for each in (accuracy, shortcuts, suspects, strangers, rare_classes, optimism)
    }
    for section in sys.argv[4:] or sections:
        sections[section](*map(opal.load_data, sys.argv[1:4]))
