"""What a score is called, and what must be equal for two scores to be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from zoo.errors import ZooError, unknown
from zoo.models.records import PER_FRAME, Protocol
from zoo.pictures.collection import Pictures

STANDARD_BACKBONE = "inception"
KINDS = ("fid", "is", "kid", "precision", "recall")
FEWEST_PICTURES = 2
FEWEST_UNBIASED = 5000


@dataclass(frozen=True)
class BackboneInfo:
    network: str
    resize: str
    side: int


BACKBONES = {
    "inception": BackboneInfo("inception-2015-12-05", "tensorflow-bilinear", 299),
    "resnet18": BackboneInfo("timm/resnet18.a1_in1k", "bicubic", 112),
    "dinov2": BackboneInfo("facebook/dinov2-small", "bicubic", 224),
}


def metric_names(backbone: str) -> dict[str, str]:
    """Name by kind. "fid", "is" and "kid" are reserved for Inception; other scores carry their backbone's name."""
    if backbone == STANDARD_BACKBONE:
        return {kind: kind for kind in KINDS}
    stems = {"fid": "fd", "kid": "kd", "precision": "precision", "recall": "recall"}
    return {kind: f"{stem}-{backbone}" for kind, stem in stems.items()}


def choose(metrics: str | Sequence[str] | None, backbone: str | None) -> tuple[str, list[str] | None]:
    """The backbone's short name and the kinds of metric, from what a user asked for. None means all there are."""
    asked = metrics.split(",") if isinstance(metrics, str) else list(metrics or [])
    asked = [name.strip().lower().removeprefix(PER_FRAME) for name in asked if name.strip()]
    implied = (short for short in BACKBONES for name in asked if name.endswith(f"-{short}"))
    backbone = (backbone or next(implied, STANDARD_BACKBONE)).lower()
    backbone = next((short for short, info in BACKBONES.items() if info.network == backbone), backbone)
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    names = metric_names(backbone)
    kinds = {alias: kind for kind, name in names.items() for alias in (kind, name, name.split("-")[0])}
    for name in asked:
        if name not in kinds:
            raise unknown(f"metric for {backbone}:", name, names.values())
    return backbone, list(dict.fromkeys(kinds[name] for name in asked)) or None


def check_count(count: int, side: str) -> None:
    if count < FEWEST_PICTURES:
        raise ZooError(f"A score needs at least {FEWEST_PICTURES} {side} pictures, not {count}. Give more.")


def protocol_of(backbone: str, samples: int, reference: Pictures) -> Protocol:
    info = BACKBONES[backbone]
    return Protocol(
        backbone=info.network,
        resize=f"{info.resize}-{info.side}",
        samples=samples,
        reference=reference.public_name,
        reference_count=len(reference),
        reference_sha256=reference.pixel_digest,
        biased=min(samples, len(reference)) < FEWEST_UNBIASED,
    )
