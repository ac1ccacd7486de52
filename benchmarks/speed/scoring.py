"""FID, IS and KID of 2,000 pictures against 2,000."""

import math
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import torch
import torch_fidelity
from torch import Tensor
from torch.utils.data import Dataset
from torchmetrics.image.fid import FrechetInceptionDistance, NoTrainInceptionV3
from torchmetrics.image.inception import InceptionScore
from torchmetrics.image.kid import KernelInceptionDistance

import zoo
from benchmarks.speed.timing import DEVICE, Row, empty_cache, seconds
from zoo.evaluation.pretrained import inception_tensors, inception_weights
from zoo.networks.devices import true_float32
from zoo.pictures.sources import Source

COUNT, TRIAL_COUNT, BATCH, KID_SUBSET = 2000, 64, 64, 1000
MOST_ROUNDS = 2  # each takes a quarter of an hour on two cores
TOLERANCE = 1e-3


class Plain(Dataset):
    def __init__(self, pictures: Tensor) -> None:
        self.pictures = pictures

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, index: int) -> Tensor:
        return self.pictures[index]


def by_torch_fidelity(generated: Tensor, real: Tensor, weights: str) -> dict[str, float]:
    result = torch_fidelity.calculate_metrics(
        input1=Plain(generated),
        input2=Plain(real),
        fid=True,
        isc=True,
        kid=True,
        kid_subset_size=min(KID_SUBSET, len(real)),
        feature_extractor_weights_path=weights,
        cuda=DEVICE.type == "cuda",
        batch_size=BATCH,
        save_cpu_ram=True,  # no loader processes, which would only slow pictures that are in memory
        verbose=False,
    )
    keys = {"fid": "frechet_inception_distance", "is": "inception_score_mean", "kid": "kernel_inception_distance_mean"}
    return {name: result[key] for name, key in keys.items()}


def by_torchmetrics(generated: Tensor, real: Tensor, weights: str) -> dict[str, float]:
    def network(layer: str) -> NoTrainInceptionV3:
        return NoTrainInceptionV3("inception-v3-compat", [layer], weights, antialias=False)

    fid = FrechetInceptionDistance(feature_extractor_weights_path=weights, antialias=False).to(DEVICE)
    kid = KernelInceptionDistance(network("2048"), subset_size=min(KID_SUBSET, len(real))).to(DEVICE)
    inception_score = InceptionScore(network("logits_unbiased")).to(DEVICE)
    for pictures, is_real in ((generated, False), (real, True)):
        for batch in pictures.to(DEVICE).split(BATCH):
            fid.update(batch, is_real)
            kid.update(batch, is_real)
            if not is_real:
                inception_score.update(batch)
    return {"fid": float(fid.compute()), "is": float(inception_score.compute()[0]), "kid": float(kid.compute()[0])}


def with_a_classifier(folder: Path) -> str:
    """A copy of the weights that lacks its classifier gets a random one, which costs the same."""
    tensors = inception_tensors(inception_weights())
    if not tensors["fc.weight"].isfinite().all():
        random = torch.Generator().manual_seed(0)
        tensors["fc.weight"] = torch.randn(tensors["fc.weight"].shape, generator=random) / 10
    torch.save(tensors, folder / "inception.pth")
    return str(folder / "inception.pth")


def rows(rounds: int) -> Iterator[Row]:
    sides = (Source.parse(f"fashion:{split}[:{COUNT}]").read().images for split in ("train", "test"))
    generated, real = (torch.tensor(images).permute(0, 3, 1, 2).repeat(1, 3, 1, 1) for images in sides)
    with tempfile.TemporaryDirectory() as folder, true_float32(DEVICE):
        weights = with_a_classifier(Path(folder))
        peers = {"torch-fidelity": by_torch_fidelity, "torchmetrics": by_torchmetrics}
        trial = generated[:TRIAL_COUNT], real[:TRIAL_COUNT], weights
        by_torch_fidelity(generated[:10], real[:10], weights)  # starts the device
        faster = min(peers, key=lambda name: seconds(partial(peers[name], *trial)))
        ours, theirs, times = {}, {}, []
        for _ in range(min(rounds, MOST_ROUNDS)):
            with empty_cache(), mock.patch.dict(os.environ, ZOO_INCEPTION_WEIGHTS=weights):
                first, cached = (
                    seconds(lambda: ours.update(zoo.evaluate(generated, real, metrics="fid,is,kid"))) for _ in range(2)
                )
            times.append([first, cached, seconds(lambda: theirs.update(peers[faster](generated, real, weights)))])
    # KID is near 0 here, and torchmetrics draws other subsets and splits.
    assert math.isclose(ours["fid"], theirs["fid"], rel_tol=TOLERANCE), (ours, theirs)
    if faster == "torch-fidelity":
        assert all(math.isclose(ours[key], theirs[key], rel_tol=TOLERANCE, abs_tol=1e-6) for key in theirs), (
            ours,
            theirs,
        )
    first, cached, peer = map(list, zip(*times, strict=True))
    yield Row(f"FID, IS and KID, {COUNT:,} a side", faster, 2.5, first, peer)
    yield Row("the same, with the reference cached", "the same", 5, cached, peer)
