"""The default recipe beside a linear probe, for results/default.csv. Usage: default.py NAME DATA [SEEDS] [crop]"""

import sys
import time
from contextlib import suppress

import trials
from measuring import record
from sklearn.linear_model import LogisticRegressionCV

import opal


def linear_probe(model, photos) -> float:
    """Logistic regression on the frozen backbone's class token, its penalty chosen by cross-validation."""
    sets = []
    for split in (photos.split("train").checked(), photos.split("test").checked()):
        sets.append((model.data_sets(split).first_looks().summaries(range(len(split))), split.table.label))
    probe = LogisticRegressionCV(
        Cs=[0.01, 0.1, 1, 10], max_iter=1000, scoring="accuracy", l1_ratios=[0], use_legacy_attributes=False
    )
    return 100 * probe.fit(*sets[0]).score(*sets[1])


def measured(photos, seed: int, crop: bool) -> dict[str, object]:
    started = time.perf_counter()
    model = opal.fit(photos, seed=seed, crop=crop)
    row = {"seconds": time.perf_counter() - started, "reported": trials.reported_accuracy(model)}
    row |= {"slots": " ".join(f"{slot.kind}:{slot.side**2:.0%}" for slot in model.network.slots)}
    row |= {"stamps": len(model.stamps), "probe": linear_probe(model, photos)}
    with suppress(opal.OpalError):  # if there are too few photos to promise it
        model.aim(accuracy=0.95)
    return (
        {"recipe": "fast", "seed": seed, "backbone": model.recipe.backbone}
        | opal.evaluate(model, photos)
        | row
    )


if __name__ == "__main__":
    name, data, seeds = sys.argv[1], opal.load_data(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 3
    for seed in range(seeds):
        record("default", {"data": name} | measured(data, seed, crop="crop" in sys.argv[4:]))
