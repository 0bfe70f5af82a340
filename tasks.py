"""The project's chores, on any system: python tasks.py demo | lab | test | lint | export | …

Each first sets up .venv, with the Python that runs this file.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("VENV", ".venv")
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTEST = ["pytest", "--numprocesses", "2", "--dist", "worksteal", "--durations", "8", "-ra"]


def run(program, *words, **environment):
    path = {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    print(program, *words, flush=True)
    if status := subprocess.call([PROGRAMS / program, *words], cwd=ROOT, env=os.environ | path | environment):
        sys.exit(status)


def set_up():
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("opal needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")
    ready, unfinished = VENV / ".ready", VENV / ".unfinished"
    if unfinished.exists() or not VENV.exists():  # a failed attempt may have been with another Python
        shutil.rmtree(VENV, ignore_errors=True)
        VENV.mkdir()
        unfinished.touch()
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    changed = max((ROOT / name).stat().st_mtime for name in ("settings.ini", "setup.py", "pyproject.toml"))
    if not ready.exists() or ready.stat().st_mtime < changed:
        run("python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]")
        ready.touch()
        unfinished.unlink(missing_ok=True)


def demo():
    """Train on the toy birds, and write a report."""
    run("opal", "train", "toy", "--out", "runs/demo")
    run("opal", "evaluate", "runs/demo", "toy")
    photos = Path(os.environ.get("OPAL_DATA", "data"), "toy_birds", "images")
    run("opal", "explain", "runs/demo", photos, "--out", "runs/demo-explained")


def lab():
    """Open the notebooks."""
    run("jupyter", "lab", "nbs/index.ipynb")


def lint():
    """ruff on everything, and mypy on the library."""
    run("ruff", "check", ".")
    run("ruff", "format", "--check", "--quiet", ".")
    run("ruff", "check", "--isolated", "--select", "F", "opal")
    run("mypy", "opal")


def test(*options):
    """Lint, then the tests and every notebook."""
    lint()
    run(*PYTEST, *options, OMP_NUM_THREADS="1")


def float32():
    """The lessons and the tests that rounding could tip, as a CPU without bfloat16 runs them."""
    chosen = "(notebook_runs and course) or colleague or stranger or shortcut"
    run(*PYTEST, "-k", chosen, OMP_NUM_THREADS="1", OPAL_PRECISION="float32")


def seeds():
    """Every lesson on two more seeds."""
    run(*PYTEST, "-k", "other_seeds", OMP_NUM_THREADS="1", OPAL_SEEDS="1")


def colab():
    """Lesson 1 and the explorer, in a clean install with Colab's versions of the libraries."""
    python = ROOT / ".venv-colab" / PROGRAMS.name / "python"
    venv.create(python.parents[1], clear=True, with_pip=True)
    packages = [
        ".",
        "anywidget",
        "nbclassic",
        "transformers",
        "papermill",
        "pytest",
        "hypothesis",
        "playwright",
    ]
    run(python, "-m", "pip", "install", "--quiet", "--constraint", "tests/colab.txt", *packages)
    run(
        python,
        "-m",
        "pytest",
        "tests/test_notebooks.py",
        "tests/test_own_networks.py",
        "tests/test_explorer.py",
        "-k",
        "01_first or ipywidgets_7 or transformers",
    )


def export():
    """After editing a notebook: format it and regenerate opal/."""
    run("ruff", "check", "--fix", "--quiet", ".")
    run("ruff", "format", "--quiet", ".")
    run("nbdev-clean")
    for path in ROOT.glob("opal/**/*.py"):
        if path.name != "__init__.py":
            path.unlink()
    run("nbdev-export")
    run("python", "tools/write_reference.py")
    run("python", "tools/add_colab_cells.py")
    run("nbdev-clean")


def outputs(*notebooks):
    """Refresh the outputs that are committed with the notebooks: all, or those named."""
    run("python", "tools/refresh_outputs.py", *notebooks)
    run("nbdev-clean")


TASKS = {each.__name__: each for each in (demo, lab, lint, test, float32, seeds, colab, export, outputs)} | {
    "run": run
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(
            f"{__doc__}\n"
            + "\n".join(f"{name:9}{each.__doc__ or 'Any program of .venv.'}" for name, each in TASKS.items())
        )
    set_up()
    TASKS[sys.argv[1]](*sys.argv[2:])
