"""Small data, networks and launchers that the tests share."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import zoo
from zoo.evaluation.backbone import Backbone

ROOT = Path(__file__).parent.parent
TINY = {"width": 4, "d_width": 4, "z_dim": 16, "batch": 8, "precision": "float32"}
TINY_OPTIONS = [f"--{key}={value}" for key, value in TINY.items()]
SMALL_NETWORKS = {"width": 4, "d_width": 4, "z_dim": 16}
ZOO = [sys.executable, "-m", "zoo"]
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}


GANS = [name for name in zoo.methods.names() if issubclass(zoo.methods.get(name), zoo.methods.GAN)]
DENOISERS = [name for name in zoo.methods.names() if issubclass(zoo.methods.get(name), zoo.methods.Denoising)]
FRAMES = 3


def fitting(kind, fields):
    """Without the sizes of networks that this method lacks, and with small ones of its own."""
    known = (zoo.methods.get(kind) if isinstance(kind, str) else kind).Settings.model_fields
    own = {key: value for key, value in {"autoencoder_width": 4, "steps": 2}.items() if key in known}
    return own | {key: value for key, value in fields.items() if key in known or key not in SMALL_NETWORKS}


def as_clips(pictures, columns=-1):
    """Each picture slides sideways."""
    roll = torch.roll if isinstance(pictures, torch.Tensor) else np.roll
    stack = torch.stack if isinstance(pictures, torch.Tensor) else np.stack
    return stack([roll(pictures, frame, columns) for frame in range(FRAMES)], 1)


def data_for(name, npz):
    """The pictures of `npz`, or clips of them beside it."""
    if not zoo.methods.get(name).learns_clips:
        return npz
    with np.load(npz) as arrays:
        np.savez(path := npz.with_suffix(".clips.npz"), images=as_clips(arrays["images"], columns=2))
    return path


def bar_pictures(count, side=16, channels=1, seed=0):
    """Noisy dark pictures with a bright band whose place is the label."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    images = random.integers(0, 60, (count, side, side, channels), dtype=np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[label * side // 3 : (label + 1) * side // 3] += 180
    return images, labels


def write_npz(path, count, labelled=True, **options):
    images, labels = bar_pictures(count, **options)
    np.savez(path, images=images, **({"labels": labels} if labelled else {}))
    return path


class TinyFeatures(torch.nn.Module):
    def __init__(self, seen):
        super().__init__()
        random = torch.Generator().manual_seed(0)
        self.note = seen.append
        self.projection = torch.nn.Parameter(torch.randn(48, 12, generator=random) / 4)
        self.classifier = torch.randn(5, 12, generator=random) / 2

    def forward(self, pixels):
        self.note(len(pixels))
        return torch.nn.functional.adaptive_avg_pool2d(pixels / 127.5 - 1, 4).flatten(1) @ self.projection


class TinyBackbone(Backbone):
    def __init__(self, name):
        self.name, self.device, self.network = name, torch.device("cpu"), TinyFeatures([])


def tiny_stages():
    torch.manual_seed(0)
    shapes = ((3, 64, 4), (64, 128, 2), (128, 256, 2))
    return [torch.nn.Conv2d(inputs, outputs, 1, stride).requires_grad_(False) for inputs, outputs, stride in shapes]


def put(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def read(data, **options):
    return zoo.data.PictureData(data, **options).pictures


def shared_data(name):
    if not (path := ROOT.parent / "shared/data" / name).exists():
        pytest.skip(f"needs a copy of {name} beside the checkout")
    return path


def plain_trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return lightning.Trainer(**{"accelerator": "cpu", "enable_model_summary": False} | quiet | options)


def assert_same_tensors(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if not torch.equal(first[name], second[name])] == []


def released_tensors(run):
    return load_file(run / "release/model.safetensors") | load_file(run / "release/finetune.safetensors")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start(*command, new_session=False, **environment):
    return subprocess.Popen(
        [str(word) for word in command],
        env=os.environ | CPU_ONLY | environment,
        start_new_session=new_session,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def finish(process, status=0, seconds=600):
    """The output of a process. The pipes close only once all the ranks that it started have left."""
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def terminate(method):
    os.kill(os.getpid(), signal.SIGTERM)
