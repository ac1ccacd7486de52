"""A folder of 12-megapixel JPEGs to 64-pixel batches."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

import zoo
from benchmarks.speed.timing import Row, empty_cache, seconds

COUNT, DISTINCT, BATCH, SIDE = 64, 4, 16, 64
PHOTO_SIZE = (4032, 3024)
OCTAVES = {256: 40, 64: 25, 16: 15, 4: 8, 1: 4}  # the deviation of the detail at each scale
LARGEST_MEAN_DIFFERENCE = 0.02


def photograph(seed: int) -> Image.Image:
    """Detail at every scale, which makes a file of about 3 MB, as a phone's is."""
    random, pixels = np.random.default_rng(seed), np.full((*PHOTO_SIZE[::-1], 3), 128, np.float32)
    for scale, deviation in OCTAVES.items():
        shape = (PHOTO_SIZE[1] // scale, PHOTO_SIZE[0] // scale, 3)
        layer = Image.fromarray(random.normal(128, deviation, shape).clip(0, 255).astype(np.uint8))
        pixels += np.asarray(layer.resize(PHOTO_SIZE, Image.Resampling.BICUBIC), np.float32) - 128
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def one_pass(batches: Iterable) -> torch.Tensor:
    return torch.cat([batch[0] for batch in batches])


def rows(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name) / "photos").mkdir()
        for index in range(COUNT):
            if index < DISTINCT:
                photograph(index).save(folder / f"{index}.jpg", quality=92)
            else:
                (folder / f"{index}.jpg").write_bytes((folder / f"{index % DISTINCT}.jpg").read_bytes())
        steps = transforms.CenterCrop(min(PHOTO_SIZE)), transforms.Resize(SIDE), transforms.ToTensor()
        transform = transforms.Compose([*steps, transforms.Normalize(0.5, 0.5)])
        results = {}

        def theirs() -> None:
            results["theirs"] = one_pass(DataLoader(ImageFolder(name, transform), BATCH, True, num_workers=2))

        def ours() -> None:
            """From a new data module, so the second pass also pays for listing the files and opening the cache."""
            results["ours"] = one_pass(zoo.data.PictureData(name, BATCH, SIDE).train_dataloader())

        times = []
        for _ in range(rounds + 1):
            with empty_cache():
                times.append([seconds(job) for job in (theirs, ours, ours)])
    assert (results["ours"].mean(0) - results["theirs"].mean(0)).abs().mean() < LARGEST_MEAN_DIFFERENCE
    peer, first, later = map(list, zip(*times[1:], strict=True))
    yield Row(f"{COUNT} photos of 12 megapixels, first pass", "`ImageFolder`, two workers", 3, first, peer)
    yield Row("the same, later", "the same", 50, later, peer)
