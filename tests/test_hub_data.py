"""Data sets on a Hub on loopback, in the layouts that the real one has."""

import io
import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import TINY, read
from test_picture_files import IMAGES, encoded, write_zip

import zoo

FEATURES = {"img": {"_type": "Image"}, "label": {"names": ["zebra", "ant"], "_type": "ClassLabel"}}


def table(images, labels, features=FEATURES):
    columns = {"img": [{"bytes": encoded(image), "path": None} for image in images], "label": labels}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table(columns, metadata=metadata), file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


def test_tables_give_their_split_and_classes_and_load_again_offline(hub):
    files = {
        "data/train-00000-of-00002.parquet": table(IMAGES[:5], [0, 1, 1, 0, 1]),
        "data/train-00001-of-00002.parquet": table(IMAGES[5:7], [1, 1]),
        "data/test-00000-of-00001.parquet": table(IMAGES[7:], [-1] * 5),
        "banner.png": encoded(IMAGES[0]),
    }
    hub.put_data_set("bob/animals", files)
    pictures = read("bob/animals")
    assert np.array_equal(pictures.images, IMAGES[:7])
    assert (pictures.labels.tolist(), pictures.classes) == ([0, 1, 1, 0, 1, 1, 1], ("zebra", "ant"))
    assert not [path for _, path in hub.requests if "test-0" in path]
    held_out = read("hf://datasets/bob/animals:test[:2]")
    assert np.array_equal(held_out.images, IMAGES[7:9])
    assert (held_out.labels, held_out.public_name) == (None, "bob/animals:test[:2]")
    hub.stop()
    assert read("bob/animals").digest == pictures.digest


def test_loose_pictures_and_zips(hub, tmp_path):
    loose = {f"train/{'ab'[index % 2]}/{index}.png": encoded(IMAGES[index]) for index in range(4)}
    loose |= {"test/a/0.png": encoded(IMAGES[9]), "README.md": b"Pictures"}
    hub.put_data_set("bob/loose", loose)
    hub.put_data_set("bob/zipped", {"all.zip": write_zip(tmp_path / "all.zip", loose).read_bytes()})
    for name in ("bob/loose", "bob/zipped"):
        assert np.array_equal(read(name).images, IMAGES[[0, 2, 1, 3]])
        assert read(name).classes == ("a", "b")
        assert np.array_equal(read(f"{name}:test").images, IMAGES[9:10])


def test_subsets_are_not_mixed(hub, refused):
    files = {f"{name}/train.parquet": table(IMAGES[[n]], ["cat"], {}) for n, name in enumerate(["large", "small"])}
    hub.put_data_set("bob/two", files)
    assert "hf://datasets/bob/two/small" in refused("data", "bob/two")
    pictures = read("hf://datasets/bob/two/small")
    assert np.array_equal(pictures.images, IMAGES[1:2])
    assert pictures.classes == ("cat",)
    assert "no test split" in refused("data", "bob/two:test")


@pytest.mark.parametrize("private", [False, True])
def test_only_a_public_set_is_named_in_a_release(hub, tmp_path, private):
    hub.put_data_set("ada/family", {"train.parquet": table(IMAGES, [0] * 12)}, private)
    folder = zoo.train("nsgan", "ada/family", out=tmp_path / "run", kimg=0.01, **TINY)
    assert any(b"ada/family" in path.read_bytes() for path in folder.iterdir()) != private


def test_faults_name_their_cause(hub, refused):
    assert "no folder bob/typo here" in refused("data", "bob/typo")
    hub.put_data_set("bob/cut", {"train.parquet": table(IMAGES, [0] * 12)[:-9]})
    assert "damaged Parquet" in refused("data", "bob/cut")
    parquet.write_table(pa.table({"url": ["a"]}), file := io.BytesIO())
    hub.put_data_set("bob/links", {"train.parquet": file.getvalue()})
    assert "one column of pictures" in refused("data", "bob/links")
