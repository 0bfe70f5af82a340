import shutil

import pandas as pd
import pytest
import torch

import opal
from opal.report import write_report
from opal.support.files import fingerprint
from opal.training.cache import FeatureCache


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_report_keeps_what_was_edited_and_drops_what_is_stale(model, toy, tmp_path):
    write_report(model, toy.table.path[:3], tmp_path)
    pd.read_csv(tmp_path / "predictions.csv").assign(verdict="right").to_csv(tmp_path / "predictions.csv")
    (tmp_path / "pictures/sketch.jpg").write_text("mine")
    for _ in range(2):
        second = write_report(model, toy.table.path[50:52], tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == [
        "predictions-edited-1.csv",
        "predictions.csv",
    ]
    assert list(pd.read_csv(tmp_path / "predictions-edited-1.csv").verdict) == ["right"] * 3
    assert set(tmp_path.glob("pictures/*.jpg")) == {
        tmp_path / name for name in [*second.picture, "pictures/sketch.jpg"]
    }


def test_an_interrupted_report_leaves_the_earlier_one_whole(model, toy, tmp_path, monkeypatch):
    write_report(model, toy.table.path[:3], tmp_path)
    before, stream = contents(tmp_path), model.explain_stream

    def interrupted(photos):
        yield next(stream(photos)).runner_up()
        raise KeyboardInterrupt

    monkeypatch.setattr(model, "explain_stream", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_report(model, toy.table.path[:3], tmp_path)
    assert contents(tmp_path) == before


def test_the_cache_deletes_only_its_own_files_and_distrusts_zeros(tmp_path, monkeypatch):
    monkeypatch.setenv("OPAL_CACHE", str(tmp_path))
    cache = FeatureCache()
    for name in ("my_embeddings.safetensors", "labels.json", ".draft.partial"):
        (cache.folder / name).write_text("mine")
    mine, cache.limit = contents(tmp_path), 100_000
    for number in range(5):
        cache.put(fingerprint(number), torch.ones(10_000))
    entry = cache.folder / f"{fingerprint(4)}.safetensors"
    entry.write_bytes(entry.read_bytes()[:4096].ljust(entry.stat().st_size, b"\0"))
    assert (
        cache.get(fingerprint(0)) is None is cache.get(fingerprint(4))
        and cache.get(fingerprint(3)) is not None
    )
    assert opal.clear_cache() and contents(tmp_path) == mine


def test_save_writes_or_refuses(run, tmp_path):
    model, copy = opal.load(run), shutil.copytree(run, tmp_path / "run")
    model.folder = None
    model.name_slots({0: "bill"})
    model.save(copy)
    assert opal.load(copy).slot_names[0] == "bill"
    model.network.head.offsets += 1
    with pytest.raises(opal.OpalError, match="another model"):
        model.save(copy)


def test_a_run_opens_without_its_history(run, model, tmp_path):
    (shutil.copytree(run, tmp_path / "run") / "history.csv").unlink()
    opal.load(tmp_path / "run").save(tmp_path / "again")
    assert opal.load(tmp_path / "again").calibration == model.calibration
