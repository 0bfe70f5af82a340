import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest
from forked_notebooks import first_error

import opal
from opal.sweeps import Sweep

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = sorted(path for path in ROOT.glob("nbs/**/*.ipynb") if ".ipynb_checkpoints" not in path.parts)

LESSONS = [path for path in NOTEBOOKS if path.parent.name == "course"]


def execute(path, folder, **parameters):
    return papermill.execute_notebook(
        path, folder / "out.ipynb", parameters, cwd=folder, progress_bar=False, kernel_name="python3"
    )


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT / "nbs")))
def test_notebook_runs(path, tmp_path):
    assert first_error(path, tmp_path) is None
    assert path.parent.name != "reproduce" or list(tmp_path.glob("runs/reproduce/*-smoke.csv"))


@pytest.mark.skipif(not os.environ.get("OPAL_SEEDS"), reason="`make seeds` runs it")
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.name)
def test_a_lessons_claims_hold_on_other_seeds(path, seed, tmp_path):
    text = re.sub(r'("seed = |manual_seed\(|default_rng\()0\b', rf"\g<1>{seed}", path.read_text("utf-8"))
    notebook = nbformat.reads(text, 4)
    reseeding = f"import functools, opal; opal.fit = functools.partial(opal.fit, seed={seed})"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(reseeding))
    nbformat.write(notebook, tmp_path / path.name)
    assert first_error(tmp_path / path.name, tmp_path) is None


def test_a_passed_parameter_takes_effect(tmp_path):
    execute(ROOT / "nbs/reproduce/train.ipynb", tmp_path, seeds="4,7", crop=True, out="elsewhere")
    assert pd.read_csv(tmp_path / "elsewhere/train-runs-toy-cropped-smoke.csv").seed.tolist() == [4, 7]


def test_notebooks_with_parameters_keep_their_tag():
    for path in NOTEBOOKS:
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type == "code" and re.match(r"(dataset|scale) = ", cell.source):
                assert cell.metadata.get("tags") == ["parameters"], path


@pytest.mark.parametrize(
    "mistake",
    [
        {"scale": "papr"},
        {"dataset": "cubb"},
        {"crop": "ture"},
        {"seeds": "three"},
        {"seeds": 0},
        {"shard": "3/2"},
    ],
)
def test_a_misspelt_value_is_an_error(mistake):
    with pytest.raises(opal.OpalError, match=str(*mistake.values())):
        Sweep(**mistake)


def test_a_run_is_reused_only_for_the_same_settings_and_data(class_folders, tmp_path, monkeypatch):
    def folder_of(data, **changes):
        sweep = Sweep(dataset=data, out=tmp_path / "out")
        return sweep.runs({"any name": sweep.recipe(**changes)})[0].folder

    data = class_folders({"jay": 5, "owl": 5})
    assert folder_of(data) == folder_of(shutil.copytree(data, tmp_path / "copy"), m=5, softmax=True)
    assert (
        len({folder_of(data), folder_of(data, m=3), folder_of(class_folders({"jay": 9, "owl": 5}, "other"))})
        == 3
    )

    sweep = Sweep(dataset=data, out=tmp_path / "out")
    first = opal.compare(data, {"OPAL": sweep.recipe()}, **sweep.options("first"))
    monkeypatch.setattr("opal.comparing.fit", None)
    assert opal.compare(data, {"OPAL": sweep.recipe()}, **sweep.options("second")).equals(first)


def test_the_library_is_in_step_with_the_notebooks(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "opal").mkdir()
    shutil.copy(ROOT / "opal/__init__.py", tmp_path / "opal")
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    exported, committed = (
        {path.relative_to(root): path.read_text() for path in root.glob("opal/**/*.py")}
        for root in (tmp_path, ROOT)
    )
    assert exported == committed, "run `make export`"


def test_links_between_pages_resolve():
    for path in NOTEBOOKS:
        for cell in nbformat.read(path, 4).cells:
            for target in (
                re.findall(r"\]\(([^):#]+)[)#]", cell.source) if cell.cell_type == "markdown" else []
            ):
                assert (path.parent / target).exists(), f"{path} links to {target}"


def test_a_wheel_works_outside_the_checkout(tmp_path, toy):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "opal", source / "opal")
    for name in ["settings.ini", "setup.py", "pyproject.toml", "MANIFEST.in", "README.md"]:
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*install, *source.glob("dist/*.whl")], check=True, capture_output=True)
    place = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "check": True}
    subprocess.run([sys.executable, "-c", "import opal; assert '/site/' in opal.__file__"], **place)
    subprocess.run(
        [tmp_path / "site/bin/opal", "train", "toy", "--out", "run", "--recipe", "part-start"], **place
    )
    subprocess.run([tmp_path / "site/bin/opal", "explain", "run", toy.table.path[0], "--out", "why"], **place)
    assert len(list(tmp_path.glob("why/pictures/*.jpg"))) == 1


def test_the_summary_gathers_what_exists_and_names_what_does_not(tmp_path):
    tables = {
        "table2": {"OPAL": 82, "baseline": 80},
        "table3a": {"a, OPAL": 70, "a, baseline": 71, "b, OPAL": 75, "b, baseline": 70},
        "figure5b": {"m = 1": 79, "m = 3": 81, "m = 5": 83, "baseline": 80},
    }
    for name, scores in tables.items():
        for data in ("cub", "pets"):
            runs = pd.DataFrame({"recipe": list(scores), "accuracy": list(scores.values()), "data": data})
            runs.to_csv(tmp_path / f"{name}-runs-{data}-whole-paper.csv")
    notebook = execute(ROOT / "nbs/reproduce/summary.ipynb", tmp_path, scale="paper", out=".")
    ours = pd.read_csv(tmp_path / "summary-paper.csv").iloc[:, 1].str.lstrip("'")
    assert list(ours) == ["+2.00 over 2", "+2.00 over 4", "-1.00 over 2", "+2.00 over 4", "2 of 4"]
    assert "table2 is missing for: cars, dogs, flowers" in str(notebook.cells)


@pytest.mark.parametrize(
    ("lesson", "old", "new"),
    [
        (
            "collapse",
            "return 100 * float(repeats.double().mean())",
            "return 1 / 0 if len(cells) > 9 else 100 * float(repeats.double().mean())",
        ),
        ("tesnet", "return (bases @ bases.mT -", "return (bases @ bases.mT + 1 // (len(bases) < 3) -"),
    ],
)
def test_changing_a_function_in_a_lesson_changes_what_opal_runs(lesson, old, new, tmp_path):
    text = next(ROOT.glob(f"nbs/course/*_{lesson}.ipynb")).read_text()
    (tmp_path / "edited.ipynb").write_text(text.replace(json.dumps(old)[1:-1], json.dumps(new)[1:-1]))
    with pytest.raises(
        papermill.PapermillExecutionError, match=r"(?s)opal\.(fit|evaluate).*ZeroDivisionError"
    ):
        execute(tmp_path / "edited.ipynb", tmp_path)


def test_every_lesson_links_outside_and_solves_its_exercises():
    for number, path in enumerate(sorted(ROOT.glob("nbs/course/*.ipynb")), 1):
        cells = nbformat.read(path, 4).cells
        asked = [index for index, cell in enumerate(cells) if cell.source.startswith("**Exercise")]
        assert cells[0].source.startswith(f"# {number}. ") and asked, path
        assert all(cells[index + 1].metadata.get("jupyter") == {"source_hidden": True} for index in asked), (
            path
        )
        assert any("](https://" in cell.source for cell in cells), path
        assert all(len(cell.source.splitlines()) <= 45 for cell in cells if cell.cell_type == "code"), path


def test_the_generated_pages_are_in_step_and_colab_cells_follow_the_address(tmp_path):
    for name in ("nbs", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name)
    settings = (ROOT / "settings.ini").read_text()

    def generated(settings):
        (tmp_path / "settings.ini").write_text(settings)
        for tool in ("write_reference.py", "add_colab_cells.py"):
            subprocess.run([sys.executable, tmp_path / "tools" / tool], check=True)
        return sources(tmp_path)

    def sources(root):
        return {
            path.name: [cell.source for cell in nbformat.read(path, 4).cells]
            for path in root.glob("nbs/[cm]*/*.ipynb")
        }

    lesson = "\n".join(
        generated(re.sub("repository =.*", "repository = someone/opal", settings))["02_anchors.ipynb"]
    )
    assert "github/someone/opal/blob/main/nbs/course/02_anchors.ipynb" in lesson and "pip install" in lesson
    assert generated(settings) == sources(ROOT), "run `make export`"
