"""What each unusual speed-up gains, for results/tricks.csv. Usage: tricks.py DATA

Each is switched off in a process of its own, in turn with one that has it, and the best rates are compared.
"""

import sys
from contextlib import nullcontext
from unittest.mock import patch

import torch
from measuring import isolated, record

import opal
from opal.networks import acceleration

ROUNDS, PHOTOS = 2, 26


class KeysAsTheyAre:
    "No layer is of this type, so attention stays fused."


TRICKS = {  # the work that each speeds up, and what to replace to switch it off
    "depthwise gradient": ("train", "opal.networks.acceleration._is_depthwise", lambda layer: False),
    "skipping dropped blocks": ("train", "opal.networks.acceleration._drops_photos", lambda layer: False),
    "1 GiB kept in the heap": ("predict", "opal.inference.predictor.freed_memory_kept", nullcontext),
}
if acceleration.onednn_pays():
    TRICKS["oneDNN's linear layer"] = "predict", "opal.networks.acceleration.onednn_pays", lambda: False
if acceleration.native_bfloat16(torch.device("cpu")):
    TRICKS["unfused attention"] = "predict", "timm.layers.attention.Attention", KeysAsTheyAre


def rate(trick: str, is_on: bool, run: str, paths: list[str]) -> float:
    import ours

    work, target, replacement = TRICKS[trick]
    model = opal.load(run) if work == "predict" else None
    with nullcontext() if is_on else patch(target, replacement):
        return ours.predict(model, paths) if model else ours.train(paths, 200, "auto")


if __name__ == "__main__":
    import tempfile

    photos = opal.load_data(sys.argv[1]).split("train")
    paths = list(photos.table.path[:PHOTOS])
    with tempfile.TemporaryDirectory() as run:
        opal.fit(photos.where(photos.table.label.isin(photos.classes[:2])), run, m=2)
        for trick, (work, *_) in TRICKS.items():
            rates = {True: [], False: []}
            for is_on in [True, False] * ROUNDS:
                rates[is_on].append(isolated("tricks", "rate", trick, is_on, run, paths)[0])
            row = {"data": work, "recipe": trick, "photos": PHOTOS, "seed": 0, "backbone": ""}
            record("tricks", row | {"gain": max(rates[True]) / max(rates[False])})
