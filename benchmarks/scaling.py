"""Time the whole pipeline on three generated data sets. Usage: scaling.py [INPUT_SIZE]"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import isolated, seconds, timed_command

import opal
from opal.data.toy import write_toy_birds
from opal.heads.protopool import ProtoPoolHead
from opal.report import write_report

SETS = {"small": (6, 12, 8), "200 classes": (200, 5, 3), "10 × cub30": (30, 300, 267)}  # species, train, test


def from_python(folder: str, size: int) -> dict[str, float]:
    times = {"load_data": seconds(lambda: opal.load_data(f"{folder}/data"))}
    data = opal.load_data(f"{folder}/data")
    times["fit, from cold"] = seconds(lambda: opal.fit(data, f"{folder}/run", size=size))
    model, paths = opal.load(f"{folder}/run"), list(data.table.path[:1000])
    times["evaluate, from cold"] = seconds(lambda: opal.evaluate(model, data))
    times["explain one photo"] = seconds(lambda: model.explain(paths[0]))
    times["explain up to 1,000"] = seconds(lambda: model.explain(paths))
    times["report on up to 1,000"] = seconds(lambda: write_report(model, paths, f"{folder}/report"))
    training, backbone = model.batches(data.split("train").checked()), model.network.backbone
    head = ProtoPoolHead(backbone.channels, len(model.classes)).to(backbone.device).requires_grad_(False)
    batches = ((batch.features, batch.labels.to(backbone.device)) for batch in training.passes())
    times["ProtoPool's push"] = seconds(lambda: head.push(lambda: batches))
    return times


def measure(shape: tuple[int, int, int], size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        data = write_toy_birds(Path(folder, "data"), *shape)
        times, peak = isolated("scaling", "from_python", folder, size, OPAL_CACHE=folder)
        commands = {
            "`opal train`, cached": ["train", data, "--out", f"{folder}/again", "--set", f"size={size}"],
            "`opal evaluate`, cached": ["evaluate", f"{folder}/run", data],
            "`opal explain`, one photo": [
                "explain",
                f"{folder}/run",
                next(data.rglob("*.jpg")),
                "--out",
                f"{folder}/one",
            ],
        }
        for name, words in commands.items():
            times[name], used, _ = timed_command("opal", *words, OPAL_CACHE=folder)
            peak = max(peak, used)
    return {"photos": shape[0] * sum(shape[1:]), **times, "peak GiB": peak}


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 224
    print(f"Seconds, with the fast recipe at {size} px")
    print(pd.DataFrame({name: measure(shape, size) for name, shape in SETS.items()}).round(2).to_string())
