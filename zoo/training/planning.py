"""What `auto` chooses from the data, the device and the budget."""

import math
import os
import statistics
from typing import Any

import torch

from zoo.methods import Auto
from zoo.pictures.sources import Source, Survey
from zoo.spec import MAX_SIDE, MIN_SIDE, Size
from zoo.training import hardware
from zoo.training.recipe import DEFAULT_MINUTES, Recipe, RunFields

# Work is counted in the seconds of one processor core with bf16. It is reckoned, not timed, so a plan repeats.
# The reference machine, with two cores and no bf16, counts as one.
GPU_CORES, MOST_USEFUL_THREADS = 60, 8
WORK_PER_KIMG = 6  # at 64 pixels
WORK_FOR_SIDE = {128: 1e4, 256: 6e4, 512: 4e5, 1024: 2e6}
USUAL_SIDE, LONGEST_SHAPE = 64, 3
FEW_PICTURES, FEW_FLAT_PICTURES = 20_000, 1000
FLAT = 0.3
SMALLEST_FEATURE_SIDE = 32
PIXELS_PER_PASS = 1 << 22
NETWORK_FIELDS = ("z_dim", "width", "d_width", "smooth")


def plan(asked: Recipe, source: Source, start: Size | None = None) -> dict[str, Any]:
    """Fields for the recipe, if its method is one that chooses. `start` is the size of a model to fine-tune."""
    if not issubclass(asked.method, Auto):
        return {}
    run = asked.run
    survey, on_gpu = source.survey, hardware.main_device(run.devices).type == "cuda"
    work = 60 * (run.reference_minutes or (run.minutes or DEFAULT_MINUTES) * _cores(run))
    size = Size.parse(run.size) if run.size else choose_size(survey, work)
    if start and not run.size:  # only doubling keeps every layer
        doublings = 0 if survey.is_array else max(0, int(math.log2(min(min(size) / min(start), MAX_SIDE / max(start)))))
        size = Size(start.width << doublings, start.height << doublings)
    if run.kimg:
        work = run.kimg * WORK_PER_KIMG * math.prod(size) / USUAL_SIDE**2
    processes = math.prod(hardware.job(run.devices)[:2])
    width = dict(asked.settings)["width"] if "width" in asked.settings.model_fields_set else None
    settings = choose_settings(survey, size, work, processes, on_gpu, width, new_networks=not start)
    settings["keep_best"] = run.checks > 0 or "checks" not in run.model_fields_set
    return {key: value for key, value in settings.items() if not (start and key in NETWORK_FIELDS)}


def choose_size(survey: Survey, work: float) -> Size:
    """The shape that most pictures share, or a square; no larger than they are, or than the budget can learn."""
    if survey.is_array and max(survey.sizes[0]) <= MAX_SIDE:
        return survey.sizes[0]
    shapes = [size.width / size.height for size in survey.sizes]
    shape = statistics.median_low(shapes)
    if sum(abs(math.log(each / shape)) < 0.05 for each in shapes) < 0.8 * len(shapes):
        shape = 1
    affordable = max([USUAL_SIDE, *(side for side, needed in WORK_FOR_SIDE.items() if work >= needed)])
    stretch = min(max(shape, 1 / shape), LONGEST_SHAPE)
    short = min(affordable, statistics.median_low(map(min, survey.sizes)), MAX_SIDE / stretch)
    sides = [max(MIN_SIDE, round(side)) for side in (short * stretch, short)]
    return Size(*(sides if shape >= 1 else reversed(sides)))


def choose_settings(
    survey: Survey,
    size: Size,
    work: float,
    processes: int,
    on_gpu: bool,
    width: int | None = None,
    new_networks: bool = True,
) -> dict[str, Any]:
    area = math.prod(size) / USUAL_SIDE**2
    plenty = work / 1200 / max(area, 0.5)  # 1 is ten minutes on two cores, at 64 pixels
    many = new_networks and survey.pictures >= FEW_PICTURES
    # Many pictures reward many steps, and a processor's convolutions are fastest on multiples of 16 channels.
    unit, narrowest = (16, 16) if many else (8, 24)
    width = width or min(max(unit * round(32 * plenty**0.25 / unit), narrowest), 96)
    # Pretrained features teach textures quickly, but shapes poorly, so flat pictures learn their shapes first.
    flat = survey.flatness > FLAT
    drawings = new_networks and flat and survey.pictures < FEW_PICTURES
    share = (64 if area <= 4 else 16) if on_gpu else (32 if flat and not drawings and area <= 1 else 16)
    few = survey.pictures < (FEW_FLAT_PICTURES if flat else FEW_PICTURES)
    settings = {
        "size": str(size),
        "z_dim": 16 if drawings else 64,
        "smooth": drawings,
        "width": width,
        "d_width": math.ceil(width * (3 / 4 if flat else 1 / 2)),
        "batch": share * processes,
        "accumulate": math.ceil(share * math.prod(size) / PIXELS_PER_PASS),
        "lr": 2e-3 if width <= 48 else 1e-3,
        "betas": [0.0 if flat else 0.5, 0.99],
        "warmup_steps": 20,
        "average_share": 0.05,
        "r1_gamma": round(0.3 * area, 3),
        "augment": "diffaugment" if few else "none",
        "cutout": False,
        "feature_weight": 0.2 if flat else 1.0,
        "feature_start": 0.7 if flat else 0.0,
        "feature_side": min(max(round(math.sqrt(math.prod(size))), 64), 224 if on_gpu else 128),
        "checks": min(max(round(work / 150), 2), 20),
    }
    if many:
        settings |= {"d_width": 16 * math.ceil(width / 32)} | ({"lr": 3e-3} if width <= 16 else {})
        if flat:
            settings |= {"z_dim": 32, "smooth": True, "feature_weight": 1.0, "feature_start": 0.6}
        elif plenty < 1 and max(size) <= SMALLEST_FEATURE_SIDE:  # enlarging them would halve the steps
            settings |= {"smooth": True, "feature_side": SMALLEST_FEATURE_SIDE}
    return settings


def _cores(run: RunFields) -> float:
    device, (processes, machines, _) = hardware.main_device(run.devices), hardware.job(run.devices)
    if device.type == "cuda":
        return GPU_CORES * processes * machines
    # Lightning gives the processes that it starts fewer threads than the first has at this point.
    threads = torch.get_num_threads() if processes == 1 else os.cpu_count() or 1
    speed = 1 if hardware.uses_bf16(run.precision, device) else 0.5
    return min(threads, MOST_USEFUL_THREADS * processes) * machines * speed
