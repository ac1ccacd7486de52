"""The copy check: how many samples are near-copies of a training picture."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from zoo.evaluation.neighbours import SKETCH_SHIFTS, nearest, softened
from zoo.evaluation.subjects import PicturesLike, drawn, frames_like, frames_of, opened, read_pictures, read_subject
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.records import Copies
from zoo.networks.devices import true_float32
from zoo.networks.generator import Generator
from zoo.pictures.clips import Frames, checked_frames
from zoo.pictures.collection import Pictures, with_channels
from zoo.pictures.saving import save_grid

SAMPLES, FEWEST_SAMPLES, PIXELS_SAMPLED = 256, 32, 1 << 24
CLOSENESS, NEIGHBOURS = 0.4, 5
QUICK_SHIFTS, DOUBTFUL = 3, 1.25 * CLOSENESS
DUPLICATE = 0.05  # of the deviation of the set's pixels
PAIRS_SHOWN, SHEET_WIDTH = 16, 2048


class CopyCheck(NamedTuple):
    copies: Copies
    pairs: np.ndarray  # the closest samples, and then their training pictures

    def save_pairs(self, path: Path | str) -> None:
        save_grid(self.pairs, str(path), columns=len(self.pairs) // 2)


def copies(
    source: Generator | PicturesLike,
    data: PicturesLike,
    out: str | None = None,
    save: bool = False,
    frames: Frames = None,
) -> dict[str, Any]:
    """The `share` of a model's samples, or of given pictures, that are near-copies of a picture in `data`.

    `out` names a grid of the closest pairs. `save` records the share in the model's folder and on its card.
    `frames` reads files as clips.
    """
    folder = catalogue.own_release(source) if save else None
    training, frames = opened(data), checked_frames(frames)
    subject = read_subject(source, None, None, frames or frames_of(training))
    checked = subject if isinstance(subject, Pictures) else subject.spec
    check = check_copies(subject, read_pictures(training, checked.size, frames or frames_like(checked)))
    if out:
        check.save_pairs(out)
    if folder:
        record(folder, copies=check.copies)
    return check.copies.model_dump() | {"memorising": check.copies.memorising}


def check_copies(subject: Generator | Pictures, training: Pictures) -> CopyCheck:
    """A sample is a near-copy if its distance to a training picture is under 0.4 of that picture's to its neighbours.

    Several neighbours count, and duplicates do not, since a picture's twin would hide every copy of it. Of
    clips, a frame of each sample is looked for among all frames, whose neighbours are those of other videos.
    """
    count = min(SAMPLES, max(FEWEST_SAMPLES, PIXELS_SAMPLED // (training.size.width * training.size.height)))
    if isinstance(subject, Pictures):
        samples = subject.spread(count).stills().images
    else:
        samples = np.concatenate(list(drawn(subject, 0, count)))
    known = training.images.reshape(-1, *training.images.shape[-3:])
    samples = with_channels(samples, known.shape[3])
    with true_float32(torch.device("cpu")):
        distances, indices = (column[:, 0] for column in nearest(samples, known))

        def closeness_of(chosen: torch.Tensor, shifts: int) -> torch.Tensor:
            originals, places = indices[chosen].unique(return_inverse=True)
            gaps = _gaps(training.stills(), known[originals.numpy()], originals // (training.frames or 1), shifts)
            return distances[chosen] / gaps[places]

        # A quick search misses neighbours, which widens gaps. A sample that is clear even so needs no full one.
        closeness = closeness_of(torch.arange(len(samples)), QUICK_SHIFTS)
        if (doubtful := closeness < DOUBTFUL).any():
            closeness[doubtful] = closeness_of(doubtful, SKETCH_SHIFTS)
    shown = closeness.argsort(stable=True)[: min(PAIRS_SHOWN, SHEET_WIDTH // training.size.width)].numpy()
    share = int((closeness < CLOSENESS).sum()) / len(samples)
    return CopyCheck(
        Copies(share=share, samples=len(samples), training_pictures=len(training)),
        np.concatenate([samples[shown], known[indices.numpy()[shown]]]),
    )


def _gaps(training: Pictures, originals: np.ndarray, places: torch.Tensor, shifts: int) -> torch.Tensor:
    """How far the `originals` at these `places` are on average from their nearest neighbours, duplicates aside."""
    some = torch.cat([softened(image[None]) for image in training.spread(SAMPLES).images])
    contrast = float(some.std())
    others, indices = nearest(originals, training.images, shifts)
    videos = np.arange(len(training)) if training.names is None else training.names
    counted = (others > DUPLICATE * contrast) & torch.from_numpy(
        videos[indices.numpy()] != videos[places.numpy(), None]
    )
    distinct = others.where(counted, torch.inf).sort(1).values[:, :NEIGHBOURS]
    return distinct.nan_to_num(posinf=contrast / 2).mean(1).clamp(min=1 / 255)
