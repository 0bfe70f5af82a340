import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import opal
from opal.data import loading
from opal.data.toy import write_toy_birds


@pytest.mark.parametrize(
    ("folder", "classes", "counts"),
    [
        ("annotations/cub", 200, {"train": 5994, "test": 5794}),
        ("annotations/cars", 196, {"train": 8144, "test": 8041}),
        ("annotations/flowers", 102, {"train": 1020, "val": 1020, "test": 6149}),
        ("pets3", 3, {"train": 300, "test": 298}),
        ("cub30", 30, {"train": 900, "test": 801}),
    ],
)
def test_published_files(shared, folder, classes, counts):
    photos = opal.load_data(shared / "data" / folder)
    assert len(photos.classes) == classes and photos.table.split.value_counts().to_dict() == counts


def test_every_real_pet_decodes(shared):
    assert opal.load_data(shared / "data/pets3/oxford-iiit-pet").checked().table.width.min() > 0


def test_stanford_dogs_layout(tmp_path):
    for split, names in {
        "train": ["n1-Shih-Tzu/a.jpg", "n2-pug/b.jpg"],
        "test": ["n2-pug/c.jpg", "n2-pug/d.jpg"],
    }.items():
        savemat(tmp_path / f"{split}_list.mat", {"file_list": np.array(names, dtype=object)[:, None]})
    table = opal.load_data(tmp_path).table
    assert list(table.label) == ["Shih-Tzu", "pug", "pug", "pug"] and table.path[3] == str(
        tmp_path / "Images/n2-pug/d.jpg"
    )


def test_toy_birds_are_seeded(tmp_path):
    hashes = [
        list(opal.load_data(write_toy_birds(tmp_path / name, 2, 1, 1, seed)).checked().table.hash)
        for name, seed in zip("abc", [1, 1, 2])
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_cub_goes_by_its_index_and_names_what_is_missing(tmp_path):
    folder = write_toy_birds(tmp_path, 2, 2, 1)
    lines = (folder / "images.txt").read_text().splitlines()
    (folder / "images.txt").write_text("\ufeff" + "\r\n".join([lines[4], lines[1]]) + "\r\n\r\n")
    assert opal.load_data(folder).table.id.tolist() == [5, 2]
    (folder / "train_test_split.txt").write_text("2 1\n")
    with pytest.raises(opal.OpalError, match="train_test_split.txt has no line for photo id 5"):
        opal.load_data(folder)
    (folder / "classes.txt").unlink()
    with pytest.raises(opal.OpalError, match="classes.txt"):
        opal.load_data(folder)


def test_keypoints_follow_the_crop(toy):
    photos = toy.where([0, 45, 90]).checked()
    for crop in (False, True):
        for index, (x, y) in enumerate(photos.keypoints(crop)[:, photos.part_names.index("eye")].long()):
            assert (
                photos.photo(index, crop).pixels(224)[:, y - 1 : y + 2, x - 1 : x + 2].float().mean(0).min()
                < 60
            )


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"name": ["a"], "label": ["b"]}, "lacks the column.*path"),
        ({"path": ["a"], "label": [None]}, "Row 0.*no label.*keep_default_na"),
        ({"path": ["a"], "label": ["b"], "split": ["tset"]}, "Did you mean 'test'"),
        ({"path": ["a"], "label": ["b"], "x0": [1]}, "y0, x1, y1"),
    ],
)
def test_a_bad_table(table, complaint):
    with pytest.raises(opal.OpalError, match=complaint):
        opal.load_data(pd.DataFrame(table))


@pytest.fixture
def served_cub(tmp_path, monkeypatch):
    write_toy_birds(tmp_path / "CUB_200_2011", 2, 1, 1)
    shutil.make_archive(tmp_path / "served/cub", "gztar", tmp_path, "CUB_200_2011")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("OPAL_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(loading, "CUB_URL", f"http://127.0.0.1:{server.server_port}/cub.tar.gz")
    yield tmp_path / "served/cub.tar.gz"
    server.shutdown()


def test_cub_is_downloaded_once_and_only_with_the_right_checksum(served_cub, monkeypatch, tmp_path):
    with pytest.raises(opal.OpalError, match="corrupted.*unpack it so that"):
        opal.load_data("cub")
    assert not (tmp_path / "data/CUB_200_2011").exists()
    monkeypatch.setattr(loading, "CUB_MD5", hashlib.md5(served_cub.read_bytes()).hexdigest())
    assert len(opal.load_data("cub").checked()) == 4
    served_cub.unlink()
    assert len(opal.load_data("cub")) == 4


@pytest.mark.parametrize(
    ("name", "advice"),
    [("cub", "404.*CUB_200_2011 holds"), ("cars", "dead.*cars_train/"), ("dogs", "lists.tar")],
)
def test_a_dead_download_says_where_to_put_the_data(served_cub, name, advice):
    served_cub.unlink()
    with pytest.raises(opal.OpalError, match=advice):
        opal.load_data(name)


def test_keypoints_may_be_missing_but_not_misshapen():
    table = pd.DataFrame({"path": ["a", "b"], "label": "jay", "keypoints": [None, [[1, 2], [3, 4]]]})
    assert np.isnan(opal.load_data(table).table.keypoints[0]).all()
    with pytest.raises(opal.OpalError, match="Row 1"):
        opal.load_data(table.assign(keypoints=[None, [[1, 2, 1], [3, 4, 1]]]))


def test_cars_nested_in_folders_of_their_own_names(shared, tmp_path):
    shutil.copytree(shared / "data/annotations/cars", tmp_path / "cars")
    (tmp_path / "cars/cars_train/cars_train").mkdir(parents=True)
    assert "/cars_train/cars_train/" in opal.load_data(tmp_path / "cars").table.path[0]
