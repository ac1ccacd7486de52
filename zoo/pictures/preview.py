"""What training would see of some DATA."""

from pathlib import Path
from typing import Any

from zoo.console import say
from zoo.errors import ZooError
from zoo.pictures.arrays import write_npz
from zoo.pictures.clips import Frames, checked_frames
from zoo.pictures.saving import MAX_GRID_SIDE, save_grid
from zoo.pictures.sources import SIZE_OF_MIXED_FOLDERS, Source, Transparency
from zoo.spec import Size, SizeLike
from zoo.storage import StrPath

MOST_COLUMNS, SHEET_SIDE = 16, 2048


def preview(
    data: StrPath,
    size: SizeLike | None = None,
    transparency: Transparency = "white",
    out: str | None = None,
    frames: Frames = None,
) -> dict[str, Any]:
    """The facts of a set. `out` is a grid of evenly spaced pictures, or an .npz of them all."""
    source, path = Source.parse(data), Path(out or "").expanduser()
    if out and source.kind == "local" and path.exists() and path.samefile(source.path):
        raise ZooError(f"{out} is the data itself. Give --out another name.")
    pictures = source.read(
        None if size is None else Size.parse(size), SIZE_OF_MIXED_FOLDERS, transparency, checked_frames(frames)
    )
    spec = pictures.spec
    if out and path.suffix.lower() == ".npz":
        labels = {} if pictures.labels is None else {"labels": pictures.labels}
        write_npz(path, images=pictures.images, **labels, **{"classes": spec.classes} if spec.classes else {})
    elif out:
        side = min(MOST_COLUMNS, SHEET_SIDE // max(spec.size))
        some = pictures.spread(side if spec.frames else side**2).images
        save_grid(some[:, : MAX_GRID_SIDE // (2 * spec.width)] if spec.frames else some, out)
    if out:
        say(f"Wrote {out}")
    return {
        "pictures": len(pictures),
        **({"frames": spec.frames} if spec.frames else {}),
        "size": str(spec.size),
        "colours": spec.colours,
        "classes": dict(zip(spec.classes, spec.class_counts, strict=True)),
        "left_out": [{"file": name, "reason": reason} for name, reason in pictures.left_out],
    }
