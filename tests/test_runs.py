import json
import shutil
import socket
import subprocess
import sys
import time
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

import opal
from opal.storage.runs import RunFolder
from opal.training import checkpoints


def weights(folder):
    return load_file(folder / "weights.safetensors")


def assert_same_weights(first, second, tolerance=0):
    torch.testing.assert_close(weights(first), weights(second), atol=tolerance, rtol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="GPU kernels are not deterministic")
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, small):
    settings = {"recipe": "paper", "epochs": 4, "batch_size": 16, **small}
    job = subprocess.Popen(
        [sys.executable, "-c", f"import opal; opal.fit('toy', {str(tmp_path / 'killed')!r}, **{settings})"]
    )
    while not (tmp_path / "killed/checkpoint.safetensors").exists():
        assert job.poll() is None
        time.sleep(0.02)
    with pytest.raises(opal.OpalError, match="Another job"), RunFolder(tmp_path / "killed").locked():
        pass
    job.kill()
    assert job.wait() != 0
    with pytest.raises(opal.OpalError, match="has not finished"):
        opal.load(tmp_path / "killed")
    first_epoch = checkpoints.Checkpoint.open(tmp_path / "killed/checkpoint.safetensors").history[0]

    resumed = opal.fit("toy", tmp_path / "killed", **settings)
    opal.fit("toy", tmp_path / "unbroken", **settings)
    assert resumed.history.seconds[0] == first_epoch["seconds"]
    assert_same_weights(tmp_path / "killed", tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("recipe", "options"),
    [("protopool", {"last_epochs": 2}), ("protopnet", {"last_epochs": 2}), ("part-start", {})],
)
def test_stopping_after_every_epoch_changes_nothing(recipe, options, tmp_path, small, monkeypatch):
    settings = {"recipe": recipe, "epochs": 2, "epoch_steps": 0, **options, **small}
    unbroken, save, stops = opal.fit("toy", tmp_path / "unbroken", **settings), checkpoints.Checkpoint.save, 0

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints.Checkpoint, "save", save_and_stop)
    while not (tmp_path / "broken/weights.safetensors").exists():
        try:
            assert opal.fit("toy", tmp_path / "broken", **settings).calibration == unbroken.calibration
        except KeyboardInterrupt:
            stops += 1
    assert stops >= 4
    assert_same_weights(tmp_path / "broken", tmp_path / "unbroken")


def test_a_full_disk_leaves_the_last_good_state(tmp_path, small, monkeypatch):
    settings = {"recipe": "random-start", "epochs": 3, **small}
    resource = pytest.importorskip("resource")
    limits, save = resource.getrlimit(resource.RLIMIT_FSIZE), checkpoints.Checkpoint.save

    def save_then_fill(*arguments):
        save(*arguments)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # the next write really fails part-way

    with monkeypatch.context() as patch, pytest.raises(opal.OpalError, match="Could not write"):
        patch.setattr(checkpoints.Checkpoint, "save", save_then_fill)
        try:
            opal.fit("toy", tmp_path, **settings)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(checkpoints.Checkpoint.open(tmp_path / "checkpoint.safetensors").history) == 1
    assert not list(tmp_path.glob(".*.partial"))
    assert len(opal.fit("toy", tmp_path, **settings).history) == 3


def test_a_run_is_never_overwritten(run, toy, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    with pytest.raises(opal.OpalError, match="m was None and is now 3"):
        opal.fit(toy, copy, m=3)
    with pytest.raises(opal.OpalError, match="other data"):
        opal.fit(toy.where(range(1, 120)), copy)
    with pytest.raises(opal.OpalError, match="not a run's"):
        opal.fit(toy, tmp_path)
    assert (copy / "run.json").read_bytes() == (run / "run.json").read_bytes()


def test_a_mistyped_backbone_does_not_spoil_the_folder(tmp_path, small):
    with pytest.raises(opal.OpalError, match="Unknown backbone"):
        opal.fit("toy", tmp_path, backbone="resnet_18")
    assert opal.fit("toy", tmp_path, **small).folder == tmp_path


def test_a_run_needs_neither_its_data_nor_the_network(class_folders, toy, small, tmp_path, monkeypatch):
    folder = class_folders({"007": 5, "NA": 5})
    model = opal.fit(folder, **small)
    model.save(tmp_path / "run")
    shutil.rmtree(folder)
    monkeypatch.setattr(socket, "socket", None)
    loaded = opal.load(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert loaded.explain(toy.table.path[0]).picture() == model.explain(toy.table.path[0]).picture()
    assert loaded.seen == model.seen and loaded.classes == ["007", "NA"]
    assert str(tmp_path) not in (tmp_path / "moved/photos.json").read_text()


@pytest.mark.parametrize("name", ["run.json", "weights.safetensors", "examples.safetensors", "photos.json"])
def test_a_damaged_run_says_so(run, tmp_path, name):
    path = shutil.copytree(run, tmp_path / "run") / name
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)
    with pytest.raises(opal.OpalError, match="damaged"):
        opal.load(path.parent)


def test_a_newer_format_says_so(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(opal.OpalError, match="newer.*Upgrade"):
        opal.load(tmp_path)


def test_a_diverging_loss_stops(small):
    with pytest.raises(opal.OpalError, match="diverged"):
        opal.fit("toy", recipe="paper", head="linear", backbone_rate=1e20, batch_size=8, epochs=2, **small)


@pytest.mark.skipif(torch.cuda.is_available(), reason="compares runs on the CPU")
def test_two_processes_agree_with_one(toy, tmp_path):
    # A backbone with no batch statistics or stochastic depth, and a last batch of one photo.
    settings = {
        "recipe": "paper",
        "backbone": "test_vit",
        "pretrained": False,
        "size": 64,
        "precision": "float32",
    }
    settings |= {"epochs": 3, "batch_size": 59, "learning_rate": 1e-2, "backbone_rate": 1e-5}
    (tmp_path / "job.py").write_text(
        "import json, os, opal\n"
        f"model = opal.fit('toy', 'two', **{settings})\n"
        "scores = opal.evaluate(model, opal.load_data('toy').where(range(119)))\n"
        "open(f'scores{os.environ[\"RANK\"]}.json', 'w').write(json.dumps(scores))\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", "job.py"]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch], cwd=tmp_path, check=True, timeout=300
    )

    one = opal.fit(toy, tmp_path / "one", **settings)
    two = opal.load(tmp_path / "two")
    assert two.history.val_loss.tolist() == pytest.approx(one.history.val_loss.tolist(), abs=1e-4)
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=5e-4)
    for rank in range(2):
        scores = json.loads((tmp_path / f"scores{rank}.json").read_text())
        assert scores["photos"] == 47 and scores == pytest.approx(
            opal.evaluate(two, toy.where(range(119))), abs=1e-3
        )


def test_a_compiled_backbone_trains_and_saves_like_an_eager_one(tmp_path, monkeypatch):
    # The path that a long CUDA run takes, with the graph run by PyTorch in place of Triton.
    settings = {"recipe": "paper", "backbone": "test_vit", "pretrained": False, "size": 32, "epochs": 1}
    settings |= {"precision": "float32", "batch_size": 12}
    eager, graphs = opal.fit("toy", **settings), []
    monkeypatch.setattr("opal.training.loop.compiling_pays", lambda *_: True)
    monkeypatch.setattr(
        torch, "compile", partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph)
    )
    opal.fit("toy", tmp_path, **settings)
    assert graphs
    torch.testing.assert_close(opal.load(tmp_path).network.state_dict(), eager.network.state_dict())
