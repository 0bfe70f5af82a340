"""The default against one plain float32 pass of its backbone, for results/speed.csv. Usage: default_speed.py CUB30

It fits on 100 photos of four species with an empty cache. Explaining is timed with the boxes that it chooses on all of
CUB, a small and a medium one, in turn with the plain pass, and the best rates are compared.
"""

import os
import sys
import tempfile

import plain
from measuring import chosen_by, record, timed
from trials import FOUR_BLACK_BIRDS, some_classes

import opal

ROUNDS, PHOTOS = 3, 39

with tempfile.TemporaryDirectory() as os.environ["OPAL_CACHE"]:
    birds = some_classes(opal.load_data(sys.argv[1]), FOUR_BLACK_BIRDS)
    training = birds.split("train").table.groupby("label").head(25)[["path", "label", "split"]]
    paths = list(birds.split("test").table.path[:PHOTOS])
    passes = [plain.one_pass(paths, 13)]
    model, seconds = timed(lambda: opal.fit(training))
    chosen = chosen_by(model.network)

    candidates = model.recipe.candidates(central=1)
    model.network.slots = [candidates.small[0], candidates.larger["part"][0]]
    model, rates = opal.fit(training, like=model), []
    for _ in range(ROUNDS):
        rates.append(PHOTOS / timed(lambda: model.explain(paths))[1])
        passes.append(plain.one_pass(paths, 13))

row = {"data": "cub30", "recipe": "fast", "photos": PHOTOS, "seed": 0, "backbone": model.recipe.backbone}
row |= {"plain_rate": max(passes), "explain_rate": max(rates), "explain_ratio": max(rates) / max(passes)}
record("speed", row | {"fit_passes": seconds * max(passes) / len(training), "fit_slots": chosen})
