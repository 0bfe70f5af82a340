"""Other people's machines, imitated."""

import io
import os
import runpy
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
import timm
import torch

import opal
from opal.data import inputs
from opal.data.photos import open_photo
from opal.networks.acceleration import compiling_pays
from opal.networks.backbones import Backbone
from opal.report import write_report
from opal.support import processes
from opal.support.messages import note

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture
def broken_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda *_, **__: torch.device("cuda"))
    processes._default_device.cache_clear()
    yield
    processes._default_device.cache_clear()


def test_an_unusable_gpu_is_passed_over_with_a_note(run, toy, broken_gpu, capsys):
    assert opal.load(run, "cpu").predict(toy.table.path[:1]).label[0] and not capsys.readouterr().err
    assert opal.load(run).network.device.type == "cpu" and "Using the CPU" in capsys.readouterr().err


def test_nothing_is_compiled_without_a_c_compiler(monkeypatch, tmp_path):
    monkeypatch.setattr("opal.networks.acceleration.find_spec", lambda name: True)
    monkeypatch.setenv("CC", sys.executable)
    assert compiling_pays(torch.device("cuda"), 10**6)
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not compiling_pays(torch.device("cuda"), 10**6)


def test_a_name_that_the_console_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setattr(
        sys, "stderr", console := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    )
    note("Żuraw")
    assert b"uraw" in console.buffer.getvalue()


def test_a_table_that_is_open_in_excel_does_not_lose_the_new_report(quick_model, toy, tmp_path, monkeypatch):
    def unless_open(move):
        def moved(*paths, **options):
            if tmp_path / "predictions.csv" in map(Path, paths):
                raise PermissionError(13, "The process cannot access the file")
            move(*paths, **options)

        return moved

    write_report(quick_model, toy.table.path[:1], tmp_path)
    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, unless_open(getattr(os, name)))
    write_report(quick_model, toy.table.path[50:52], tmp_path)
    assert "bird_0051" in (tmp_path / "report.html").read_text()
    assert any("bird_0051" in path.read_text() for path in tmp_path.glob("*.csv"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf_8(quick_model, toy, tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(Path(toy.table.path[0]).read_bytes())
    assert (
        len(quick_model.predict(tmp_path)) == len(write_report(quick_model, tmp_path, tmp_path / "out")) == 1
    )


@pytest.mark.parametrize(
    ("name", "advice"), [("hf-hub:a/b/c/d", "hf-hub:"), ("timm/resnet18.a1_in1k", "resnet18.a1_in1k")]
)
def test_a_malformed_backbone_name_gets_advice_on_the_name(name, advice):
    with pytest.raises(opal.OpalError, match=advice) as error:
        Backbone(name)
    assert "no network" not in str(error.value)


def test_a_dropped_connection_is_a_message(monkeypatch):
    def dropped(*arguments, **options):
        raise ConnectionResetError("Connection reset by peer")

    monkeypatch.setattr(timm, "create_model", dropped)
    with pytest.raises(opal.OpalError, match="resnet18"):
        Backbone("resnet18.a1_in1k")


def test_an_avif_whose_first_brand_is_heifs(toy, tmp_path):
    toy.photo(0).image.save(file := io.BytesIO(), "AVIF")
    content = file.getvalue()
    (tmp_path / "bird.avif").write_bytes(content[:8] + b"mif1" + content[12:])
    assert content[8:12] == b"avif" and open_photo(tmp_path / "bird.avif").size == toy.photo(0).size


def test_photos_on_two_drives_get_names(monkeypatch):
    class OnWindows(PureWindowsPath):
        home = classmethod(lambda cls: cls("C:/Users/me"))

        def absolute(self):
            return self

    monkeypatch.setattr(inputs, "Path", OnWindows)
    assert inputs.relative_names(["C:/Users/me/birds/wren/a.jpg", "D:/jay/a.jpg"]) == [
        "wren/a.jpg",
        "jay/a.jpg",
    ]


def test_the_seed_goes_to_the_chosen_gpu(monkeypatch):
    calls = []
    gpus = SimpleNamespace(device=lambda device: nullcontext(calls.append(device)), manual_seed=calls.append)
    monkeypatch.setattr(processes, "_chosen_device", lambda: torch.device("cuda:1"))
    monkeypatch.setattr(torch, "get_device_module", lambda _: gpus)
    processes.seed_generators(7)
    assert calls == [torch.device("cuda:1"), 7]


def test_a_launched_team_keeps_to_the_cpu_when_told(broken_gpu, monkeypatch):
    def accelerator(cpu, **_):
        return SimpleNamespace(process_index=0, num_processes=2, device="cpu" if cpu else "cuda:0")

    monkeypatch.setattr("accelerate.Accelerator", accelerator)
    monkeypatch.setattr(processes, "_usable", torch.device)  # the GPU works
    assert processes.LaunchedTeam().device.type == "cuda"
    with processes.on_device("cpu"):
        assert processes.LaunchedTeam().accelerator.device == "cpu"


def test_a_set_up_that_failed_is_begun_again(tmp_path, monkeypatch):
    def create(folder, **_):
        (folder / f"python-{next(attempts)}").touch()
        raise OSError("no ensurepip")

    attempts = iter([1, 2])
    monkeypatch.setenv("VENV", str(tmp_path / "venv"))
    monkeypatch.setattr("venv.create", create)
    for _ in range(2):
        with pytest.raises(OSError):
            runpy.run_path(ROOT / "tasks.py")["set_up"]()
    assert [path.name for path in tmp_path.glob("venv/python*")] == ["python-2"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no make")
def test_make_does_not_rely_on_an_exported_path():
    # Apple's make 3.81 looks a simple command up in the PATH that it was started with.
    lines = subprocess.run(
        ["make", "-n", "demo", "test", "export", "lab"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    commands = [line.split()[0] for line in lines.stdout.splitlines() if not line.startswith("make")]
    assert len(commands) == 4 and set(commands) == {"python3"}
