"""The figures of the results page that no reproduction notebook gives. Usage: quality.py CUB_FOLDER PETS_FOLDER"""

import sys

import pandas as pd
import torch
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

import opal

COLUMNS = [
    "accuracy",
    "consistency",
    "stability",
    "parts_covered",
    "off_object",
    "purity",
    "spc",
    "ece",
    "unfamiliar",
]


def over_seeds(title: str, data, seeds=range(3), faithfulness=False, **settings):
    models = [opal.fit(data, seed=seed, **settings) for seed in seeds]
    scores = pd.DataFrame([dict(opal.evaluate(model, data, faithfulness=faithfulness)) for model in models])
    shown = [
        name
        for name in scores
        if name in COLUMNS or name.startswith(("sample_", "deletion", "insertion", "mirror"))
    ]
    print(
        f"\n{title}\n{scores[shown].agg(['mean', 'std']).round(3).to_string()}\n{[model.slot_names for model in models]}",
        flush=True,
    )
    return models


@torch.no_grad()
def linear_probe(model, data) -> float:
    """Logistic regression on the frozen backbone's class token, its penalty chosen by cross-validation."""
    backbone, sets = model.network.backbone, []
    for split in ("train", "test"):
        feed = model.feed(data.split(split).checked())
        inputs = (
            feed.inputs([(index, "plain") for index in chunk])
            for chunk in feed.chunks(range(len(feed.labels)))
        )
        with torch.autocast(feed.device.type, backbone.dtype, enabled=backbone.dtype != torch.float32):
            sets.append((torch.cat([backbone.body(each).float().cpu() for each in inputs]), feed.labels))
    return 100 * LogisticRegressionCV(Cs=[0.01, 0.1, 1, 10], max_iter=1000).fit(*sets[0]).score(*sets[1])


def novelty(title: str, model, known, strangers) -> None:
    largest = [
        model.feed(each).logits(model.network.head, range(len(each))).amax(1) for each in (known, strangers)
    ]
    area = roc_auc_score([1] * len(known) + [0] * len(strangers), torch.cat(largest))
    flagged = [f"{(each < model.threshold).float().mean():.0%}" for each in largest]
    print(
        f"{title}: AUROC {area:.3f}; flags {flagged[0]} of known photos and {flagged[1]} of strangers",
        flush=True,
    )


def as_strangers(photos, model):
    return opal.load_data(photos.table.assign(label=model.classes[0])).checked()


if __name__ == "__main__":
    birds, pets = map(opal.load_data, sys.argv[1:3])
    tests = birds.split("test").checked()
    for model in over_seeds("fast, cropped", birds, crop=True, faithfulness=True):
        novelty("pets", model, tests, as_strangers(pets.split("test"), model))
    left_out = birds.classes[2::3]
    model = opal.fit(birds.where(~birds.table.label.isin(left_out)), crop=True)
    strange = tests.table.label.isin(left_out)
    novelty("every third species", model, tests.where(~strange), as_strangers(tests.where(strange), model))
    over_seeds("each position's mean removed", birds, [0], crop=True, faithfulness=True, neck="smooth-local")
    over_seeds("fast, whole photos", birds)
    print(f"linear probe on pets: {linear_probe(over_seeds('fast, pets', pets)[0], pets):.1f}")
    for settings in ({"head": "opal-parts"}, {"recipe": "random-start"}, {}):
        over_seeds(
            f"frozen ConvNeXt-Tiny, {settings}",
            birds,
            [0],
            crop=True,
            backbone="convnext_tiny.fb_in1k",
            **settings,
        )
