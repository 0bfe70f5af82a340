"""The same work as in plain.py, through the library. Each function returns photos a second."""

import tempfile

import pandas as pd
import torch
from measuring import seconds

import opal
from opal.acceleration import compiling_pays, photos_per_pass, processes
from opal.backbones import Backbone
from opal.messages import progress_bar
from opal.report import write_report
from opal.training.feed import Feed
from opal.training.loop import prepare_stage, train_epoch
from opal.training.recipes import make_recipe


def train(paths: list[str], classes: int, precision: str) -> float:
    """An epoch after the first, so its photos are already decoded, as in 29 of the recipe's 30."""
    recipe, indices = make_recipe("paper", precision=precision), list(range(len(paths)))
    photos = opal.load_data(
        pd.DataFrame({"path": paths, "label": [index % 2 for index in indices]})
    ).checked()
    network = recipe.network(classes).to(processes().device).train()
    if compiling_pays(processes().device, 30 * 4800):  # as in a run on all of CUB
        network.backbone.compile()
    feed = Feed(network, photos, photos.classes, recipe)
    optimiser, bar = prepare_stage(network.head.stages(1)[0], network, feed), progress_bar("", 0)
    feed.pixels(indices, 232)
    train_epoch(network, feed, optimiser, indices if feed.device.type == "cuda" else indices[:25], 0, bar)
    return len(paths) / seconds(lambda: train_epoch(network, feed, optimiser, indices, 1, bar))


def explain(paths: list[str], precision: str) -> list[float]:
    """As data, and then with a picture a photo, the CSV and the report."""
    table = pd.DataFrame({"path": paths[:4], "label": list("abab"), "split": "train"})
    model = opal.fit(table, recipe="paper", epochs=1, precision=precision)
    with tempfile.TemporaryDirectory() as folder:
        write_report(model, paths[:13], folder)
        return [
            len(paths) / seconds(work)
            for work in (lambda: model.explain(paths), lambda: write_report(model, paths, folder))
        ]


@torch.no_grad()
def dinov2(count: int) -> float:
    backbone = Backbone("vit_small_patch14_dinov2", pretrained=False).to(device := processes().device)
    batches = torch.randn(count, 3, 224, 224, device=device).split(photos_per_pass(device, 64))
    backbone(batches[0])
    return count / seconds(lambda: [backbone(batch) for batch in batches])
