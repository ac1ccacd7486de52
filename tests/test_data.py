import dataclasses
import gzip
import io
import struct
import tarfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from support import bar_pictures, put, read

import zoo
from zoo import storage
from zoo.data import Batches
from zoo.networks.labels import random_vectors
from zoo.networks.noise import Noise
from zoo.pictures import builtin
from zoo.pictures.collection import Pictures, from_arrays
from zoo.pictures.sources import Source

IMAGES, LABELS = bar_pictures(12)


def idx(array):
    return b"\0\0\x08" + struct.pack(f">B{array.ndim}I", array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def write_idx(folder, prefix="train", images=IMAGES):
    folder.mkdir(exist_ok=True)
    (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images[..., 0])))
    (folder / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(LABELS)))


def test_idx_npz_and_folders_give_the_same_pictures(tmp_path):
    order = np.argsort(LABELS, kind="stable")
    write_idx(tmp_path / "idx")
    np.savez(tmp_path / "set.npz", images=IMAGES, labels=LABELS)
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        put(tmp_path / f"folder/{label}/{index:02}.png", image[..., 0])
    for name, arrangement in (("idx", slice(None)), ("set.npz", slice(None)), ("folder", order)):
        pictures = read(tmp_path / name)
        assert np.array_equal(pictures.images, IMAGES[arrangement])
        assert np.array_equal(pictures.labels, LABELS[arrangement])
        assert pictures.classes == ("0", "1", "2")


def test_splits_and_slices(tmp_path):
    write_idx(tmp_path / "idx")
    write_idx(tmp_path / "idx", "t10k", 255 - IMAGES)
    assert np.array_equal(read(f"{tmp_path}/idx:test[:5]").images, 255 - IMAGES[:5])
    assert np.array_equal(read(f"{tmp_path}/idx[3:5]").labels, LABELS[3:5])
    for index, name in enumerate(["train/a/1.png", "train/b/1.png", "test/a/1.png"]):
        put(tmp_path / "folder" / name, IMAGES[index, ..., 0])
    put(tmp_path / "folder/notes/1.png", IMAGES[0, ..., 0])
    assert read(tmp_path / "folder").classes == ("a", "b")
    assert np.array_equal(read(f"{tmp_path}/folder:test").images, IMAGES[2:3])


def test_a_size_is_covered_then_cropped_at_the_centre(tmp_path):
    wide = np.zeros((20, 80), np.uint8)
    wide[:, 12:68] = 200
    put(tmp_path / "folder/wide.png", wide)
    np.savez(tmp_path / "wide.npz", images=wide[None])
    for name in ("folder", "wide.npz"):
        assert np.array_equal(read(tmp_path / name, size="20x10").images, np.full((1, 10, 20, 1), 200))


def test_modes_mix_freely_and_transparency_lies_on_white(tmp_path):
    red = Image.new("RGB", (8, 8), "red")
    put(tmp_path / "0.PNG", red.convert("P"))
    put(tmp_path / "1.tiff", red.convert("CMYK"))
    put(tmp_path / "2.png", Image.new("L", (9, 30), 77))
    put(tmp_path / "3.png", Image.new("RGBA", (8, 8), (0, 0, 255, 0)))
    assert read(tmp_path).images[:, 32, 32].tolist() == [[255, 0, 0], [255, 0, 0], [77, 77, 77], [255, 255, 255]]


def test_an_all_gray_set_has_one_channel(tmp_path):
    put(tmp_path / "gray.png", IMAGES[0].repeat(3, 2))
    assert np.array_equal(read(tmp_path).images, IMAGES[:1])


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_pictures_share_one_scale(tmp_path, white):
    put(tmp_path / "bright.png", np.full((8, 8), white, np.uint16))
    put(tmp_path / "dim.png", np.full((8, 8), white // 5, np.uint16))
    assert read(tmp_path).images[:, 0, 0, 0].tolist() == [255, 51]


def test_train_can_be_a_class(tmp_path):
    for name in ("bus/1.png", "train/1.png"):
        put(tmp_path / name, IMAGES[0, ..., 0])
    assert read(tmp_path).classes == ("bus", "train")
    assert len(read(f"{tmp_path}:train")) == 1


@pytest.mark.parametrize("name", ["sideways.png", "sideways.tiff"])
def test_photos_are_turned_upright(tmp_path, name):
    upright, exif = IMAGES[0, :, :10, 0], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    put(tmp_path / name, np.rot90(upright), exif=exif)
    assert np.array_equal(read(tmp_path).images[0, ..., 0], upright)


def test_clutter_is_ignored_and_unreadable_files_are_listed(tmp_path, capsys):
    for name in ("cat/1.JPG", "dog/1.png", "dog/._1.png", ".ipynb_checkpoints/1.png", "__MACOSX/1.png", "run/s/1.png"):
        put(tmp_path / name, IMAGES[0, ..., 0])
    for name in ("Thumbs.db", "notes.txt", "run/zoo-run.json", "cat/empty.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "dog/cut.png").write_bytes((tmp_path / "dog/1.png").read_bytes()[:100])
    (tmp_path / "dog/loop").symlink_to(tmp_path)
    pictures = read(tmp_path)
    assert (len(pictures), pictures.classes) == (2, ("cat", "dog"))
    report = capsys.readouterr().err
    assert all(part in report for part in ("Left out 2", "empty.jpg", "cut.png"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": IMAGES}, "no `images`"),
        ({"images": IMAGES / 255}, "float64"),
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, r"\(N, H, W, C\)"),
        ({"images": IMAGES[:0]}, "no pictures"),
        ({"images": IMAGES, "labels": LABELS[:3]}, "one label each"),
        ({"images": IMAGES, "labels": LABELS - 1}, "class indices"),
        ({"images": IMAGES, "labels": LABELS / 2}, "fractions"),
        ({"images": np.array([print])}, "plain arrays"),
    ],
)
def test_a_faulty_npz_names_its_fault(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(zoo.ZooError, match=message):
        read(tmp_path / "set.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [(idx(IMAGES)[:-1], "not a whole IDX"), (b"<html>", "not a whole IDX"), (b"\0\0\x08\x03" + b"\xff" * 12, "limit")],
)
def test_a_faulty_idx_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "train-images.idx3-ubyte").write_bytes(content)
    with pytest.raises(zoo.ZooError, match=message):
        read(tmp_path)


def test_a_name_that_is_also_a_folder_is_not_guessed(tmp_path, monkeypatch):
    put(tmp_path / "fashion/1.png", IMAGES[0, ..., 0])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(zoo.ZooError, match=r"fashion:train or \./fashion"):
        Source.parse("fashion")
    assert len(read("./fashion")) == 1


def test_a_builtin_set_is_downloaded_once_and_checked_by_its_pixels(served, monkeypatch):
    folder, url = served
    write_idx(folder)
    digests = dict.fromkeys(["train", "test"], Pictures(IMAGES, LABELS, tuple("abc")).digest)
    fashion = dataclasses.replace(builtin.DATA_SETS["fashion"], url=url, digests=digests)
    monkeypatch.setitem(builtin.DATA_SETS, "fashion", fashion)
    assert read("fashion").classes[7] == "sneaker"
    write_idx(folder, images=255 - IMAGES)
    assert np.array_equal(read("fashion").images, IMAGES)
    with pytest.raises(zoo.ZooError, match=r"Could not download .*put a copy"):
        read("fashion:test")
    write_idx(folder, "t10k", 255 - IMAGES)
    with pytest.raises(zoo.ZooError, match="are not Fashion-MNIST"):
        read("fashion:test")


def test_cifar_is_unpacked_from_its_binary_archive(served, monkeypatch):
    folder, url = served
    images = bar_pictures(6, side=32, channels=3)[0]
    with tarfile.open(folder / "cifar.tar.gz", "w:gz") as archive:
        for label, name in enumerate([*builtin.CIFAR_BATCHES["train"], "test_batch"]):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = 3073
            archive.addfile(member, io.BytesIO(bytes([label]) + images[label].transpose(2, 0, 1).tobytes()))
    cifar = dataclasses.replace(builtin.DATA_SETS["cifar10"], url=url + "cifar.tar.gz", digests={})
    monkeypatch.setitem(builtin.DATA_SETS, "cifar10", cifar)
    with pytest.raises(zoo.ZooError, match="wrong checksum"):
        read("cifar10")
    assert list((storage.home() / "data/cifar10").iterdir()) == []
    monkeypatch.setattr(builtin, "CIFAR_ARCHIVE_SHA256", storage.sha256(folder / "cifar.tar.gz"))
    assert np.array_equal(read("cifar10").images, images[:5])
    assert read("cifar10:test").labels.tolist() == [5]


@given(count=st.integers(1, 40), batch=st.integers(1, 20), processes=st.integers(1, 3), seed=st.integers(0, 9))
def test_processes_together_see_every_picture_equally_often(count, batch, processes, seed):
    numbers = np.arange(count)
    pictures = Pictures(numbers.astype(np.uint8).reshape(-1, 1, 1, 1), numbers)
    shares = [list(Batches(pictures, batch, seed, rank, processes)) for rank in range(processes)]
    images, labels = (torch.cat(parts) for parts in zip(*(batch for share in shares for batch in share), strict=True))
    assert len({len(labels) for share in shares for _, labels in share}) == 1
    assert labels.bincount(minlength=count).min() >= max(1, labels.bincount().max() - 1)
    torch.testing.assert_close(images.flatten(), labels / 127.5 - 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "first_labels"),
    [
        ("mnist", (60_000, 28, 28, 1), [5, 0, 4]),
        ("mnist:test", (10_000, 28, 28, 1), [7, 2, 1]),
        ("fashion:test", (10_000, 28, 28, 1), [9, 2, 1]),
        ("cifar10:train[:10000]", (10_000, 32, 32, 3), [6, 9, 9]),
    ],
)
def test_the_real_data_sets(fetched, name, shape, first_labels):
    pictures = fetched(read, name)
    assert (pictures.images.shape, pictures.labels[:3].tolist()) == (shape, first_labels)


def test_label_rows_are_classes_if_one_hot_and_else_vectors(tmp_path):
    for name, labels in {"hot": np.eye(3)[LABELS], "flags": np.eye(3)[LABELS, :2], "ages": LABELS[:, None] / 2}.items():
        np.savez(tmp_path / name, images=IMAGES, labels=labels)
    assert np.array_equal(read(tmp_path / "hot.npz").labels, LABELS)
    flags, ages = (read(tmp_path / f"{name}.npz").spec.vectors for name in ("flags", "ages"))
    assert (flags.mean, flags.levels) == (pytest.approx((1 / 3, 1 / 3)), ((0, 1), (0, 1)))
    assert (ages.mean, ages.levels) == ((0.5,), (None,))


def test_default_label_vectors_keep_to_the_two_values_of_an_attribute():
    random = np.random.default_rng(0)
    labels = np.stack([random.choice([-1, 1], 300, p=[0.8, 0.2]), random.normal(5, 2, 300)], 1)
    spec = from_arrays(np.zeros((300, 8, 8), np.uint8), labels, "the test").spec
    attribute, measure = random_vectors(spec.vectors, Noise(0, 0, 5000, "cpu")).T
    assert attribute.unique().tolist() == [-1, 1]
    assert (attribute.mean(), measure.mean(), measure.std()) == pytest.approx((-0.6, 5, 2), abs=0.2)
