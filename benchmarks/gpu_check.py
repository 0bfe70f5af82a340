"""Does the library work on this GPU, and how fast? It needs no network and no data. Usage: gpu_check.py [DEVICE]

Every recipe is fitted briefly to the toy birds, with an unweighted backbone, and its run is then read on the CPU too.
The outcome is added to results/devices.csv.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import ours
import plain
import torch
from measuring import record

import opal
from opal.support.processes import on_device, team
from opal.training.recipes import RECIPES, make_recipe

UNWEIGHTED = {"backbone": "convnext_atto", "pretrained": False, "size": 96, "precision": "float32"}
SHORT = {"epochs": 2, "epoch_steps": 0, "last_epochs": 1, "pretrain_epochs": 1}
DEVICE_TESTS = [Path(__file__).parent.parent / "tests/test_devices.py", "-k", "not every_recipe", "-q"]


def agreement(recipe: str, birds, device: str) -> float:
    """The share of photos that one run gives the same label on the device and on the CPU."""
    short = {name: value for name, value in SHORT.items() if name in make_recipe(recipe).settings()}
    with tempfile.TemporaryDirectory() as folder:
        opal.fit(birds, folder, recipe, device=device, **UNWEIGHTED, **short)
        there, here = opal.load(folder, device), opal.load(folder, "cpu")
    opal.evaluate(there, birds, faithfulness=2)
    return float((there.predict(birds).label == here.predict(birds).label).mean())


if __name__ == "__main__":
    device, toy = sys.argv[1] if sys.argv[1:] else str(team().device), opal.load_data("toy")
    if device == "cpu" and not sys.argv[1:]:
        sys.exit("There is no GPU that PyTorch can use.")
    subprocess.run([sys.executable, "-m", "pytest", *DEVICE_TESTS], check=True)
    recipes = [name for name in RECIPES if name != "lucidppn-paper"]  # which downloads its teacher
    agreements = {name: agreement(name, toy.where(range(40)), device) for name in recipes}
    print("The same label as on the CPU:", agreements)
    paths = list(toy.table.path) * (8 if device != "cpu" else 1)
    with on_device(device):
        rates = {"plain": plain.train(paths, 200), "ours": ours.train(paths, 200, "auto")}
        print("Training, photos a second:", rates)
        facts = {
            "data": "toy",
            "recipe": "paper",
            "photos": len(paths),
            "seed": 0,
            "backbone": "convnext_tiny",
        }
        record(
            "devices",
            facts | rates | {"torch": torch.__version__, "least_agreement": min(agreements.values())},
        )
    sys.exit(min(agreements.values()) < 0.9)
