"""Time the whole pipeline on four generated data sets. Usage: scaling.py [INPUT_SIZE [SET...]]"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import isolated, seconds, timed_command
from PIL import Image

import opal
from opal.audit import write_audit
from opal.data.groups import with_groups
from opal.data.toy import write_toy_birds
from opal.report import write_report

# Species, training photos, test photos.
SETS = {
    "small": (6, 12, 8),
    "12-megapixel": (6, 12, 8),
    "200-classes": (200, 5, 3),
    "10-times-cub30": (30, 300, 267),
}
EXPLAINED = 120


def from_python(folder: str, size: int) -> dict[str, float]:
    data = opal.load_data(f"{folder}/data.csv")
    times = {
        "checking the photos": seconds(data.checked),
        "near-duplicates": seconds(lambda: with_groups(data.checked())),
    }
    times["fit, from cold"] = seconds(lambda: opal.fit(data, f"{folder}/run", size=size))
    model, paths = opal.load(f"{folder}/run"), list(data.table.path[:EXPLAINED])
    return times | {
        "evaluate, from cold": seconds(lambda: opal.evaluate(model, data)),
        f"explain {EXPLAINED}": seconds(lambda: model.explain(paths)),
        f"report on {EXPLAINED}": seconds(lambda: write_report(model, paths, f"{folder}/report")),
        "audit": seconds(lambda: write_audit(model, folder)),
    }


def measure(name: str, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        table = opal.load_data(write_toy_birds(Path(folder, "birds"), *SETS[name])).table
        for path in table.path if name == "12-megapixel" else []:
            Image.open(path).resize((4000, 3000)).save(path, quality=90)
        table[["path", "label", "split"]].to_csv(data := f"{folder}/data.csv", index=False)
        times, peak = isolated("scaling", "from_python", folder, size, OPAL_CACHE=folder)
        commands = {
            "`opal train`, cached": ["train", data, "--out", f"{folder}/again", "--set", f"size={size}"],
            "`opal evaluate`, cached": ["evaluate", f"{folder}/run", data],
            "`opal explain`, one photo": [
                "explain",
                f"{folder}/run",
                table.path[0],
                "--out",
                f"{folder}/one",
            ],
            "`opal audit`": ["audit", f"{folder}/run", "--out", folder],
            "`opal export`": ["export", f"{folder}/run", "--out", f"{folder}/model.onnx"],
        }
        for title, words in commands.items():
            times[title], used, _ = timed_command("opal", *words, OPAL_CACHE=folder)
            peak = max(peak, used)
    return {"photos": len(table), **times, "peak GiB": peak}


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 224
    for name in sys.argv[2:] or SETS:
        print(
            f"\n{name}: seconds at {size} px\n{pd.Series(measure(name, size)).round(1).to_string()}",
            flush=True,
        )
