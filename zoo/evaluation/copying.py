"""The copy check: how many samples are near-copies of a training picture."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from zoo.evaluation.neighbours import nearest, softened
from zoo.evaluation.subjects import PicturesLike, read_pictures, read_subject
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.records import Copies
from zoo.networks.devices import true_float32
from zoo.networks.generator import Generator
from zoo.pictures.collection import Pictures, with_channels
from zoo.pictures.saving import save_grid
from zoo.pictures.tensors import to_pixels

SAMPLES, FEWEST_SAMPLES, PIXELS_SAMPLED = 256, 32, 1 << 24
CLOSENESS, NEIGHBOURS = 0.4, 5
DUPLICATE = 0.05  # of the deviation of the set's pixels
PAIRS_SHOWN, SHEET_WIDTH = 16, 2048


class CopyCheck(NamedTuple):
    copies: Copies
    pairs: np.ndarray  # the closest samples, and then their training pictures

    def save_pairs(self, path: Path | str) -> None:
        save_grid(self.pairs, str(path), columns=len(self.pairs) // 2)


def copies(
    source: Generator | PicturesLike, data: PicturesLike, out: str | None = None, save: bool = False
) -> dict[str, Any]:
    """The `share` of a model's samples, or of given pictures, that are near-copies of a picture in `data`.

    `out` names a grid of the closest pairs. `save` records the share in the model's folder and on its card.
    """
    folder = catalogue.own_release(source) if save else None
    subject = read_subject(source, None, None)
    size = subject.size if isinstance(subject, Pictures) else subject.spec.size
    check = check_copies(subject, read_pictures(data, size))
    if out:
        check.save_pairs(out)
    if folder:
        record(folder, copies=check.copies)
    return check.copies.model_dump() | {"memorising": check.copies.memorising}


def check_copies(subject: Generator | Pictures, training: Pictures) -> CopyCheck:
    """A sample is a near-copy if its distance to a training picture is under 0.4 of that picture's to its neighbours.

    Several neighbours count, and duplicates do not, since a picture's twin would hide every copy of it.
    """
    count = min(SAMPLES, max(FEWEST_SAMPLES, PIXELS_SAMPLED // (training.size.width * training.size.height)))
    if isinstance(subject, Pictures):
        samples = subject.spread(count).images
    else:
        samples = np.concatenate([to_pixels(block) for block in subject.stream(count)])
    samples = with_channels(samples, training.images.shape[3])
    with true_float32(torch.device("cpu")):
        distances, indices = (column[:, 0] for column in nearest(samples, training.images))
        originals, places = indices.unique(return_inverse=True)
        closeness = distances / _gaps(training, originals.numpy())[places]
    shown = closeness.argsort(stable=True)[: min(PAIRS_SHOWN, SHEET_WIDTH // training.size.width)].numpy()
    share = int((closeness < CLOSENESS).sum()) / len(samples)
    return CopyCheck(
        Copies(share=share, samples=len(samples), training_pictures=len(training)),
        np.concatenate([samples[shown], training.images[indices.numpy()[shown]]]),
    )


def _gaps(training: Pictures, indices: np.ndarray) -> torch.Tensor:
    """How far these training pictures are on average from their nearest neighbours that are not duplicates."""
    some = torch.cat([softened(image[None]) for image in training.spread(SAMPLES).images])
    contrast = float(some.std())
    others = nearest(training.images[indices], training.images)[0]
    distinct = others.where(others > DUPLICATE * contrast, torch.inf).sort(1).values[:, :NEIGHBOURS]
    return distinct.nan_to_num(posinf=contrast / 2).mean(1).clamp(min=1 / 255)
