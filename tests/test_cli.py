import html
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import opal
from opal.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*words):
        monkeypatch.setattr(sys, "argv", ["opal", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


def test_help_loads_nothing_heavy_and_the_library_needs_no_nbdev():
    script = (
        "import sys, pkgutil, importlib, opal.cli\n"
        "assert not {'torch', 'pandas', 'numpy'} & set(sys.modules)\n"
        "for each in pkgutil.walk_packages(opal.__path__, 'opal.'): importlib.import_module(each.name)\n"
        "assert not {'nbdev', 'fastcore', 'ipywidgets'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_json_is_alone_on_standard_output(command, run):
    status, out, _ = command("evaluate", run, "toy", "--json")
    scores = json.loads(out, parse_constant=pytest.fail)
    assert status == 0 and scores["consistency_low"] <= scores["consistency"] <= scores["consistency_high"]
    assert "deletion" not in scores


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train nowhere --out {tmp}/run", "nowhere is neither a folder"),
        ("train toy --out {tmp}/run --recipe papr", "Did you mean 'paper'"),
        ("train toy --out {tmp}/run --m 0", "m must be at least 1"),
        ("train toy --out {tmp}/run --set size=big", "size must be of type int"),
        ("train toy --out {tmp}/run --set softmax=false", "Unknown setting 'softmax'"),
        ("train toy --out {tmp}/run --set backbone_rate=0.1", "unused"),
        ("train toy --out {run}/run.json", "Cannot write"),
        ("evaluate {tmp} toy", "not a run folder"),
        ("explain {run} missing.jpg --out {tmp}", "missing.jpg does not exist"),
        ("explain {run} {tmp} --out {tmp}/out", "holds no photos"),
        ("name {run} 9=beak", "no slot 9"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(command, run, tmp_path, words, cause):
    status, out, error = command(*words.format(tmp=tmp_path, run=run).split())
    assert status == 2 and cause in error and not out and "Traceback" not in error


def test_explaining_folders(command, class_folders, tmp_path, toy):
    photos = class_folders({"=1+1": 4, "<script>": 4})
    assert command("train", photos, "--out", tmp_path / "run", "--set", "size=112", "--m", 3)[0] == 0
    assert command("name", tmp_path / "run", "2=@beak")[0] == 0
    for folder in photos.iterdir():
        next(folder.iterdir()).rename(folder / "same.jpg")
    (photos / "broken.jpg").write_text("no")
    for _ in range(2):  # the second time, the first report lies among the photos
        status, _, error = command("explain", tmp_path / "run", photos, "--out", photos / "report")
        table = pd.read_csv(photos / "report/predictions.csv")
        assert status == 2 and "broken.jpg" in error and "Explained 8" in error
        assert len(table) == len(list(photos.glob("report/pictures/*.jpg"))) == 8
    assert set(table.label) == {"'=1+1", "<script>"} and set(table.slot2_name) == {"'@beak"}
    assert str(tmp_path) not in (photos / "report/report.html").read_text()


def test_a_report_does_not_replace_the_users_files(command, run, toy, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    assert command("explain", run, shutil.copy(toy.table.path[0], tmp_path), "--out", tmp_path)[0] == 2
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_ignore_like_and_audit(command, class_folders, tmp_path):
    photos = class_folders({"jay": 4, "owl": 4})
    region = f"{next(photos.glob('jay/*'))}=0,0,40,40"
    assert command("train", photos, "--out", tmp_path / "a", "--set", "size=112", "--ignore", region)[0] == 0
    status, _, said = command("train", photos, "--out", tmp_path / "b", "--like", tmp_path / "a")
    assert status == 0 and "Found what it ignores" in said
    assert command("audit", tmp_path / "b", "--out", tmp_path)[0] == 0 and (tmp_path / "audit.html").exists()
    assert "PHOTO=X0" in command("train", photos, "--out", tmp_path / "c", "--ignore", "logo.jpg")[2]


def test_the_audits_remedies_can_be_pasted_one_after_another(command, stamped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = stamped[0].rename(columns={"path": "image", "label": "dx"})
    table.loc[3, "dx"] = table.dx[39]
    table.to_csv("birds.csv", index=False)
    options = "--path-column=image", "--label-column=dx", "--set=where=spots"
    assert command("train", "birds.csv", "--out", "run", *options)[0] == 0

    def paste(run, remedy):
        assert command("audit", run, "--out", "audit")[0] == 0
        lines = re.findall("opal train [^<]*", html.unescape(Path("audit/audit.html").read_text("utf-8")))
        assert command(*shlex.split(next(line for line in lines if remedy in line))[1:])[0] == 0

    paste("run", "bird_0004.jpg=001")
    paste("run-mended", "--ignore")
    mended = opal.load("run-mended-mended")
    assert sorted(mended.photos.label) == sorted(stamped[0].label) and mended.stamps.empty
    stamp = opal.load("run-mended").stamps.iloc[0]
    afresh = opal.fit(stamped[0], where="spots", ignore=[(stamp.file, stamp[["x0", "y0", "x1", "y1"]])])
    assert mended.network.slots == afresh.network.slots


def test_several_sources_a_relabelling_and_an_aim(command, class_folders, tmp_path):
    first, second = (
        class_folders({"jay": 12, "owl": 12}),
        class_folders({"jay": 6, "owl": 6}, "more", skip=12),
    )
    wrong = shutil.move(next(first.glob("owl/*")), first / "jay/wrong.jpg")
    listed = pd.DataFrame(
        {"path": sorted(second.glob("*/*")), "split": "train"}
    )  # only this source has a split
    listed.assign(label=[path.parent.name for path in listed.path]).to_csv(tmp_path / "more.csv", index=False)
    options = ["--out", tmp_path / "run", "--set", "size=112", "--relabel", f"{wrong}=owl"]
    assert command("train", first, tmp_path / "more.csv", *options)[0] == 0
    split = pd.read_csv(tmp_path / "run/split.csv")
    assert 0 < (split.split == "test").sum() < 10
    assert len(split) == 36 and list(split.label[split.file.str.endswith("wrong.jpg")]) == ["owl"]

    assert "too few photos" in command("aim", tmp_path / "run", "--sensitivity", "owl=0.99")[2]
    assert "this rule refers" in command("aim", tmp_path / "run", "--accuracy", 0.8)[2]
    assert command("explain", tmp_path / "run", second, "--out", tmp_path / "out")[0] == 0
    assert "refer" in pd.read_csv(tmp_path / "out/predictions.csv")
