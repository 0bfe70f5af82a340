"""Every head on cropped birds, with a frozen DINOv2-S. Usage: heads.py CUB30 OUT [RECIPE...]

Each run's row is kept in the folder OUT, so the work can be stopped, or shared out by naming recipes.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
import trials

import opal
from opal.training.recipes import RECIPES

COLUMNS = ["accuracy", "consistency", "stability", "leak", "pac_noise", "pac_attack", "plc_attack"]
COLUMNS += ["turned", "turned_unseen", "boxes", "cover", "seconds"]
SAMPLE, ATTACKED = 26, 2


def measured(birds, trial, recipe: str, seed: int) -> dict[str, float]:
    started = time.perf_counter()
    model = opal.fit(birds, recipe=recipe, seed=seed, crop=True)
    row = {"seconds": time.perf_counter() - started}
    row |= opal.evaluate(model, birds, faithfulness=SAMPLE, attacked=ATTACKED)
    if recipe != "linear":
        logo = trial.score(opal.fit(trial.marked, recipe=recipe, seed=seed))
        row |= {name: int(logo[name]) for name in ("turned", "turned_unseen")}
    return row | {"recipe": recipe}


if __name__ == "__main__":
    birds, out = opal.load_data(sys.argv[1]), Path(sys.argv[2])
    out.mkdir(parents=True, exist_ok=True)
    trial = trials.LogoTrial(birds)
    for recipe in sys.argv[3:] or [name for name in RECIPES if "paper" not in name]:
        for seed in range(3):
            if not (path := out / f"{recipe}-{seed}.json").exists():
                path.write_text(json.dumps(measured(birds, trial, recipe, seed)))
    rows = pd.DataFrame([json.loads(path.read_text()) for path in out.glob("*.json")]).reindex(
        columns=["recipe", *COLUMNS]
    )
    groups = rows.groupby("recipe")
    table = groups.mean().assign(
        leak=groups.leak.max(), seconds=groups.seconds.min(), accuracy_sd=groups.accuracy.std()
    )
    print(table.round(3).to_string())
