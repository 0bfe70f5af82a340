"""Give each lesson a Colab link and an install cell for the repository in settings.ini, or take them away."""

from configparser import ConfigParser
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parent.parent
INSTALL = """#| hide
import sys

if "google.colab" in sys.modules:
    import PIL  # Colab has loaded it already, so pip must leave it at this version

    project = "git+https://github.com/{}"
    get_ipython().system(f"pip install --quiet pillow=={{PIL.__version__}} {{project}}")  # noqa: F821"""

settings = ConfigParser()
settings.read(ROOT / "settings.ini", encoding="utf-8")
repository = settings["DEFAULT"]["repository"]
for path in ROOT.glob("nbs/course/*.ipynb"):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if "colab" not in cell.metadata.get("tags", [])]
    if repository:
        address = f"https://colab.research.google.com/github/{repository}/blob/main/nbs/course/{path.name}"
        tagged = {"metadata": {"tags": ["colab"]}}
        cells[1:1] = [
            nbformat.v4.new_markdown_cell(f"[Open in Colab]({address})", id="colab-link", **tagged),
            nbformat.v4.new_code_cell(INSTALL.format(repository), id="colab-install", **tagged),
        ]
    if cells != notebook.cells:
        notebook.cells = cells
        nbformat.write(notebook, path)
