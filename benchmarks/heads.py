"""Every frozen recipe on cropped birds, for results/heads.csv. Usage: heads.py NAME DATA SEEDS [RECIPE...] [truth]

`truth` adds the leak, the attack and the trial with a logo, which take some minutes a run.
"""

import sys

from measuring import isolated, record, timed

SAMPLE, ATTACKED = 26, 2


def measured(data: str, recipe: str, seed: int, truth: bool) -> dict[str, object]:
    import trials

    import opal

    birds = opal.load_data(data)
    model, seconds = timed(lambda: opal.fit(birds, recipe=recipe, seed=seed, crop=True))
    row = {"recipe": recipe, "seed": seed, "backbone": model.recipe.backbone, "seconds": seconds}
    row |= {"reported": model.held_out["accuracy"]}
    row |= opal.evaluate(model, birds, faithfulness=SAMPLE * truth, attacked=ATTACKED * truth)
    if truth and model.network.localizes:
        trial = trials.LogoTrial(birds)
        logo = trial.score(opal.fit(trial.with_logos, recipe=recipe, seed=seed))
        row |= {name: int(logo[name]) for name in ("turned", "turned_unseen")}
    return row


if __name__ == "__main__":
    from opal.training.recipes import RECIPES

    name, data, seeds, *words = sys.argv[1:]
    named = [word for word in words if word != "truth"]
    for seed in range(int(seeds)):
        for recipe in named or [each for each in RECIPES if "paper" not in each]:
            row, peak = isolated("heads", "measured", data, recipe, seed, "truth" in words)
            record("heads", {"data": name, "peak_gib": peak} | row)
