"""Does the library work on this GPU, and how fast? It needs no network and no data. Usage: gpu_check.py [DEVICE]

Every recipe is fitted briefly to the toy birds on both devices, with an unweighted backbone, and the GPU's run is read
on the CPU too. The two fits draw different random numbers, so the gradients are also compared exactly.
The outcome is added to results/devices.csv.
"""

import copy
import subprocess
import sys
import tempfile
from pathlib import Path

import ours
import pandas as pd
import plain
import torch
import torch.nn.functional as F
from measuring import record

import opal
from opal.support.processes import on_device, team
from opal.training.recipes import RECIPES, make_recipe

UNWEIGHTED = {"backbone": "convnext_atto", "pretrained": False, "size": 96, "precision": "float32"}
SHORT = {"epochs": 2, "epoch_steps": 0, "last_epochs": 1, "pretrain_epochs": 1}
TESTS = Path(__file__).parent.parent / "tests"
DEVICE_TESTS = [TESTS / "test_devices.py", "-k", "not every_recipe", "-q"]


def against_the_cpu(recipe: str, birds, device: str) -> dict[str, float]:
    """The last loss of a fit on each device, and the share of photos that one run labels alike on both."""
    settings = UNWEIGHTED | {
        name: value for name, value in SHORT.items() if name in make_recipe(recipe).settings()
    }
    with tempfile.TemporaryDirectory() as folder:
        opal.fit(birds, folder, recipe, device=device, **settings)
        there, here = opal.load(folder, device), opal.load(folder, "cpu")
    opal.evaluate(there, birds, faithfulness=2)
    return {
        "loss": there.history.loss.iloc[-1],
        "loss on the CPU": opal.fit(birds, recipe=recipe, device="cpu", **settings).history.loss.iloc[-1],
        "same label": float((there.predict(birds).label == here.predict(birds).label).mean()),
    }


def gradient_agreement(backbone: str, birds, device: str) -> float:
    """The cosine between the two devices' gradients of one loss, for the weights or for the pixels if that is lower."""
    network = make_recipe("paper", **UNWEIGHTED | {"backbone": backbone}).network(2).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train()
    pixels, gradients = torch.stack([birds.photo(index).pixels(150) for index in range(8)]).float(), []
    for place in (device, "cpu"):
        moved, inputs = copy.deepcopy(network).to(place), pixels.to(place).requires_grad_()
        loss = F.cross_entropy(moved(inputs).logits, torch.arange(8, device=place) % 2)
        to_pixels, *to_weights = torch.autograd.grad(
            loss, [inputs, *moved.parameters()], materialize_grads=True
        )
        gradients.append(
            [to_pixels.flatten().cpu(), torch.cat([each.flatten() for each in to_weights]).cpu()]
        )
    return min(
        float(F.cosine_similarity(F.normalize(a, dim=0), F.normalize(b, dim=0), dim=0))
        for a, b in zip(*gradients)
    )


if __name__ == "__main__":
    device, toy = sys.argv[1] if sys.argv[1:] else str(team().device), opal.load_data("toy")
    if device == "cpu" and not sys.argv[1:]:
        sys.exit("There is no GPU that PyTorch can use.")
    subprocess.run([sys.executable, "-m", "pytest", *DEVICE_TESTS], check=True)
    recipes = [name for name in RECIPES if name != "lucidppn-paper"]  # which downloads its teacher
    fits = pd.DataFrame({name: against_the_cpu(name, toy.where(range(40)), device) for name in recipes}).T
    cosines = {name: gradient_agreement(name, toy, device) for name in ("convnext_atto", "resnet18")}
    print(fits.round(3), f"The cosine between the two devices' gradients: {cosines}", sep="\n")
    checks = {"least_agreement": fits["same label"].min(), "least_cosine": min(cosines.values())}
    checks["largest_loss_gap"] = (fits.loss - fits["loss on the CPU"]).abs().max()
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
        record("devices", facts | rates | {"torch": torch.__version__} | checks)
    sys.exit(not (checks["least_agreement"] >= 0.9 and checks["least_cosine"] > 0.95))
