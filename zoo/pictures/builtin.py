"""The data sets that are known by name: downloaded once, and checked by their decoded pixels."""

import tarfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo import storage
from zoo.errors import ZooError
from zoo.pictures.arrays import find_idx, read_idx_folder, read_npz, write_npz
from zoo.pictures.collection import Pictures
from zoo.pictures.moving import bouncing

CIFAR_ARCHIVE_SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
CIFAR_BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}
MNIST_LIMITS = "The digits were written by census staff and school students in the United States."


def _idx_split(url: str, folder: Path, split: str) -> Pictures:
    for kind, rank in (("images", 3), ("labels", 1)):
        if not find_idx(folder, split, kind):
            name = f"{'t10k' if split == 'test' else split}-{kind}-idx{rank}-ubyte.gz"
            storage.download(url + name, folder / name, f"put a copy of that file in {folder}")
    return read_idx_folder(folder, split)


def _cifar_split(url: str, folder: Path, split: str) -> Pictures:
    if not (folder / f"{split}.npz").exists():
        packed = folder / "download.tar.gz"
        storage.download(url, packed, f"put the pictures in {folder / split}.npz", CIFAR_ARCHIVE_SHA256)
        with tarfile.open(packed) as archive:
            batches = {Path(item.name).stem: file.read() for item in archive if (file := archive.extractfile(item))}
        for name, members in CIFAR_BATCHES.items():
            records = np.frombuffer(b"".join(batches[member] for member in members), np.uint8).reshape(-1, 3073)
            images = np.ascontiguousarray(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
            write_npz(folder / f"{name}.npz", images=images, labels=records[:, 0])
        packed.unlink()
    return read_npz(folder / f"{split}.npz")


def _moving_split(url: str, folder: Path, split: str) -> Pictures:
    return bouncing(read_builtin("mnist", split), seed=("train", "test").index(split))


@dataclass(frozen=True)
class DataSet:
    title: str
    credit: str
    limits: str
    hub_id: str
    classes: tuple[str, ...]
    url: str
    read_split: Callable[[str, Path, str], Pictures]
    digests: Mapping[str, str]  # `Pictures.digest` by split
    holds_clips: bool = False


DATA_SETS = {
    "mnist": DataSet(
        title="MNIST",
        credit="Yann LeCun, Corinna Cortes and Christopher Burges",
        limits=MNIST_LIMITS,
        hub_id="ylecun/mnist",
        classes=tuple("0123456789"),
        url="https://ossci-datasets.s3.amazonaws.com/mnist/",
        read_split=_idx_split,
        digests={
            "train": "69c2cd721a8c074097d3d17919ad3a6009334097347b7b5675f6b937d26bb38e",
            "test": "48019a53e679e13b8e47c581defb6404c2913f7ae0a57d032859c07332a51b4e",
        },
    ),
    "moving-mnist": DataSet(
        title="Moving MNIST, made from MNIST",
        credit="Yann LeCun, Corinna Cortes and Christopher Burges",
        limits=f"{MNIST_LIMITS} They move in straight lines, and bounce.",
        hub_id="ylecun/mnist",
        classes=tuple("0123456789"),
        url="",
        read_split=_moving_split,
        holds_clips=True,
        digests={},  # MNIST's vouch for it
    ),
    "fashion": DataSet(
        title="Fashion-MNIST",
        credit="Zalando Research, MIT licence",
        limits="The pictures are one European shop's product photographs: ten kinds of article, each alone on black.",
        hub_id="zalando-datasets/fashion_mnist",
        classes=("t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"),
        url="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        read_split=_idx_split,
        digests={
            "train": "aaf7227b3264554dc10f2046ba9a0729aafd9b59264d3660296dc66466ed5538",
            "test": "5d65bf967577eef969fee4b4dd37c74e485f6d26a3937df9790de2f12326637f",
        },
    ),
    "cifar10": DataSet(
        title="CIFAR-10",
        credit="Alex Krizhevsky, 2009",
        limits="The pictures are tiny web photographs of six kinds of animal and four of vehicle, mostly centred.",
        hub_id="uoft-cs/cifar10",
        classes=("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        url="https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        read_split=_cifar_split,
        # The test split is vouched for by the checksum of the archive.
        digests={"train": "54a7e511fe986fc374bd03185fcf3a9ac3eb42b0eb0d770a324238fbb26b514f"},
    ),
}


def read_builtin(name: str, split: str) -> Pictures:
    data_set, folder = DATA_SETS[name], storage.home() / "data" / name
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):  # the processes of one job share one download
        pictures = data_set.read_split(data_set.url, folder, split)
    if split in data_set.digests and pictures.digest != data_set.digests[split]:
        raise ZooError(f"The {split} files in {folder} are not {data_set.title}. Delete them to download them again.")
    return replace(pictures, classes=data_set.classes)
