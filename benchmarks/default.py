"""The default recipe beside a linear probe, for results/default.csv. Usage: default.py NAME DATA [SEEDS] [crop]"""

import sys
from contextlib import suppress

import numpy as np
import pandas as pd
from measuring import chosen_by, peak_gib, record, timed
from sklearn.linear_model import LogisticRegressionCV

import opal
from opal.data.image_set import ImageSet
from opal.training.held_out import logits_of


def probe_answers(model, photos) -> np.ndarray:
    """Logistic regression on the frozen backbone's class token, its penalty chosen by cross-validation."""
    training, tests = (photos.split(name).checked() for name in ("train", "test"))
    known, new = (
        model.data_sets(each).first_looks().summaries(range(len(each))) for each in (training, tests)
    )
    probe = LogisticRegressionCV(
        Cs=[0.01, 0.1, 1, 10], max_iter=1000, scoring="accuracy", l1_ratios=[0], use_legacy_attributes=False
    )
    return probe.fit(known, training.table.label).predict(new)


def by_background(tests: pd.DataFrame, answers: np.ndarray, prefix: str) -> dict[str, float]:
    """Waterbirds' four groups."""
    groups = 100 * (tests.label == answers).groupby(tests.label + "_on_" + tests.background).mean()
    return groups.add_prefix(prefix).to_dict() | {f"{prefix}worst_group": groups.min()}


def measured(photos, seed: int, crop: bool) -> dict[str, object]:
    model, seconds = timed(lambda: opal.fit(photos, seed=seed, crop=crop))
    with suppress(opal.OpalError):  # if there are too few photos to promise it
        model.aim(accuracy=0.95)
    row = {"recipe": "fast", "seed": seed, "backbone": model.recipe.backbone} | opal.evaluate(model, photos)
    row |= {"seconds": seconds, "peak_gib": peak_gib(), "reported": model.held_out["accuracy"]}
    row |= {"slots": chosen_by(model.network)}
    tests, probe = photos.split("test"), probe_answers(model, photos)
    row |= {"stamps": len(model.stamps), "probe": 100 * (probe == tests.table.label).mean()}
    if "background" in tests.table:
        logits = logits_of(model.network, model.batches(tests.checked()), list(range(len(tests))))
        ours = np.array(model.classes)[logits.argmax(1)]
        row |= by_background(tests.table, ours, "") | by_background(tests.table, probe, "probe_")
    return row


if __name__ == "__main__":
    name, data, crop = sys.argv[1], opal.load_data(sys.argv[2]), "crop" in sys.argv[4:]
    if not crop:  # part quality is defined on cropped photos
        data = ImageSet(data.table.drop(columns="keypoints", errors="ignore"))
    if "background" in data.table:  # its validation photos are balanced by background, which would be a hint
        data = data.where(data.table.split != "val")
    for seed in range(int(sys.argv[3]) if sys.argv[3:] else 3):
        record("default", {"data": name} | measured(data, seed, crop))
