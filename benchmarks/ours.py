"""The same work as in plain.py, through the library. Each function returns photos a second."""

import tempfile
from dataclasses import replace

import pandas as pd
from measuring import seconds

import opal
from opal.networks.acceleration import compiling_pays, sped_up
from opal.report import write_report
from opal.support.memory import freed_memory_kept
from opal.support.messages import progress_bar
from opal.support.processes import team
from opal.training.loop import Training, new_optimiser, train_epoch
from opal.training.recipes import make_recipe


def train(paths: list[str], classes: int, precision: str) -> float:
    """An epoch after the first, so its photos are already decoded, as in 29 of the recipe's 30."""
    recipe, indices = make_recipe("paper", precision=precision, pretrained=False), list(range(len(paths)))
    photos = opal.load_data(
        pd.DataFrame({"path": paths, "label": [index % 2 for index in indices]})
    ).checked()
    network, device = recipe.network(classes).to(team().device), team().device
    job = Training(
        network, recipe, recipe.training_set(recipe.data_sets(network, photos, photos.classes)), indices, []
    )
    stage, bar = recipe.stages(network.head)[0], progress_bar("", 0)
    optimiser = new_optimiser(network, stage)
    job.photos.source[indices]
    with (
        freed_memory_kept(),
        sped_up(network.backbone, compiling_pays(device, 30 * 4800)),
    ):  # as for all of CUB
        train_epoch(
            job if device.type == "cuda" else replace(job, training=indices[:25]), stage, optimiser, 0, 0, bar
        )
        return len(paths) / seconds(lambda: train_epoch(job, stage, optimiser, 1, 0, bar))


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


def predict(model, paths: list[str]) -> float:
    model.predict(paths[:13])
    return len(paths) / seconds(lambda: model.predict(paths))
