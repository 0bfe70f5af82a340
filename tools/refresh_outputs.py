"""Run notebooks (all, or those named) and store their outputs, free of progress notes and local paths."""

import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        NotebookClient(notebook, record_timing=False, store_widget_state=False).execute(cwd=scratch)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [] if "solution" in cell.metadata.get("tags", []) else cell.outputs
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
                if "image/png" in output.get("data", {}):
                    output.data.pop("image/jpeg", None)  # Pillow offers both
                    output.data.pop("text/html", None)  # and so does the guide
                if "text" in output:
                    output.text = re.sub(
                        re.escape(tempfile.gettempdir()) + r"/[^/\s]+", "FOLDER", output.text
                    )
    nbformat.write(notebook, path)


if __name__ == "__main__":
    os.environ.update(TQDM_DISABLE="1", OPAL_NOTES="stderr")
    everything = sorted(
        path for path in ROOT.glob("nbs/**/*.ipynb") if ".ipynb_checkpoints" not in path.parts
    )
    for path in map(Path, sys.argv[1:] or everything):
        print(path, flush=True)
        refresh(path)
