"""The paper's recipe, unshortened, for results/paper.csv and paper_epochs.csv. Usage: paper.py OUT [DATA:VARIANT...]

It runs the notebook of Table 2 with timm's ConvNeXt-Tiny and one seed, and resumes. CUB is cropped.
"""

import json
import sys
from pathlib import Path

import pandas as pd
import papermill
from measuring import record

NOTEBOOK = Path(__file__).parent.parent / "nbs/reproduce/comparison.ipynb"
NAMES = {"cub": "CUB", "flowers": "Flowers", "pets": "Pets"}
RUNS = ["cub:OPAL", "flowers:OPAL", "flowers:baseline", "cub:baseline", "pets:OPAL", "pets:baseline"]


def record_runs(out: Path) -> None:
    for table in out.glob("table2-runs-*-paper.csv"):
        for row in pd.read_csv(table, dtype={"commit": str}).to_dict("records"):
            record("paper", row | {"data": NAMES[row["data"]]})


def record_epochs(out: Path) -> None:
    path = NOTEBOOK.parents[2] / "results/paper_epochs.csv"
    tables = [pd.read_csv(path)] if path.exists() else []
    for history in out.glob("runs/*/history.csv"):
        run = json.loads(history.with_name("run.json").read_text())
        data = {200: "CUB", 102: "Flowers", 37: "Pets"}[len(run["classes"])]
        recipe = "OPAL" if run["recipe"]["head"] == "opal" else "baseline"
        tables.append(pd.read_csv(history).assign(data=data, recipe=recipe))
    epochs = pd.concat(tables).drop_duplicates(["data", "recipe", "epoch"], keep="last")
    epochs[["data", "recipe", "epoch", "loss", "val_loss", "val_accuracy"]].round(4).to_csv(path, index=False)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    so_far = {data: [] for data in NAMES}
    for data, variant in (each.split(":") for each in sys.argv[2:] or RUNS):
        so_far[data].append(variant)
        parameters = {"scale": "paper", "dataset": data, "crop": data == "cub", "seeds": 1, "out": str(out)}
        parameters |= {"backbone": "convnext_tiny.fb_in1k", "variants": ";".join(so_far[data])}
        papermill.execute_notebook(NOTEBOOK, out / f"{data}-{variant}.ipynb", parameters, log_output=True)
        record_runs(out)
        record_epochs(out)
