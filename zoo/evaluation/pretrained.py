"""The pretrained networks that features come from. Each maps uint8 RGB (N, 3, H, W) to (N, features)."""

import hashlib
import io
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, BasicConv2d, FeatureExtractorInceptionV3
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize
lazy from transformers import Dinov2Model

from zoo import storage
from zoo.errors import ZooError
from zoo.evaluation.protocol import BACKBONES
from zoo.models.hub import pinned_file

INCEPTION_SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
RESNET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
RESNET_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
DINOV2_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
DINOV2_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
DINOV2_CONFIG_SHA256 = "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d"
IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def inception_weights() -> Path:
    if given := os.environ.get("ZOO_INCEPTION_WEIGHTS"):
        return Path(given).expanduser()
    path = storage.home() / "backbones" / "inception-2015-12-05.pth"
    if not path.exists() or storage.sha256(path) != INCEPTION_SHA256:
        storage.download(URL_INCEPTION_V3, path, "set ZOO_INCEPTION_WEIGHTS to a copy of that file", INCEPTION_SHA256)
    return path


def inception_tensors(path: Path) -> dict[str, Tensor]:
    """The published file has torch's oldest format, which only the full unpickler reads. No other file reaches that."""
    content = path.read_bytes()
    published = hashlib.sha256(content).hexdigest() == INCEPTION_SHA256
    return torch.load(io.BytesIO(content), "cpu", weights_only=not published)


class Inception(nn.Module):
    """torch-fidelity's network, with batch norm folded into channels-last convolutions."""

    def __init__(self) -> None:
        super().__init__()
        path = inception_weights()
        try:
            # torch-fidelity would run any code in the file, so it gets a copy that holds only tensors.
            tensors = io.BytesIO()
            torch.save(inception_tensors(path), tensors)
            tensors.seek(0)
            self.network = FeatureExtractorInceptionV3("inception", ["2048"], feature_extractor_weights_path=tensors)
        except (OSError, EOFError, LookupError, RuntimeError, TypeError, pickle.UnpicklingError) as error:
            fault = "is not a whole file of plain Inception weights" if path.is_file() else "does not exist"
            raise ZooError(f"{path} {fault}. Set ZOO_INCEPTION_WEIGHTS to a copy of {URL_INCEPTION_V3}.") from error
        for layer in self.network.modules():
            if isinstance(layer, BasicConv2d):
                layer.conv, layer.bn = fuse_conv_bn_eval(layer.conv, layer.bn), nn.Identity()
        self.classifier = self.network.fc.weight.detach().clone()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels)[0]


def _imagenet_input(pixels: Tensor, backbone: str) -> Tensor:
    scaled = interpolate(pixels / 255, BACKBONES[backbone].side, mode="bicubic", antialias=True)
    return normalize(scaled.clamp(0, 1), IMAGENET_MEAN, IMAGENET_STD).contiguous(memory_format=torch.channels_last)


def resnet_weights() -> Path:
    return pinned_file(BACKBONES["resnet18"].network, RESNET_REVISION, "model.safetensors", RESNET_SHA256)


def _resnet() -> nn.Module:
    """With batch norm folded into channels-last convolutions. timm's weights have torchvision's layout."""
    network = resnet18().eval()
    network.load_state_dict(load_file(resnet_weights()))
    for block in list(network.modules()):
        for convolution, norm in (("conv1", "bn1"), ("conv2", "bn2")):
            if hasattr(block, convolution):
                setattr(block, convolution, fuse_conv_bn_eval(getattr(block, convolution), getattr(block, norm)))
                setattr(block, norm, nn.Identity())
        if getattr(block, "downsample", None):
            block.downsample = fuse_conv_bn_eval(*block.downsample)
    return network.requires_grad_(False).to(memory_format=torch.channels_last)


def resnet_stages() -> list[nn.Module]:
    """The first three, each of which takes the result of the last."""
    network: Any = _resnet()
    stem = nn.Sequential(network.conv1, network.maxpool, nn.ReLU())  # the same in this order, and less work
    return [stem.append(network.layer1), network.layer2, network.layer3]


class ResNet18(nn.Module):
    """Pooled features."""

    def __init__(self) -> None:
        super().__init__()
        self.network = _resnet()
        self.network.fc = nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(_imagenet_input(pixels, "resnet18"))


class DINOv2(nn.Module):
    """The class token, after the last norm."""

    def __init__(self) -> None:
        super().__init__()
        repo = BACKBONES["dinov2"].network
        pinned_file(repo, DINOV2_REVISION, "config.json", DINOV2_CONFIG_SHA256)
        weights = pinned_file(repo, DINOV2_REVISION, "model.safetensors", DINOV2_SHA256)
        self.network = Dinov2Model.from_pretrained(weights.parent, use_safetensors=True)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(_imagenet_input(pixels, "dinov2")).pooler_output


NETWORKS: dict[str, Callable[[], nn.Module]] = {"inception": Inception, "resnet18": ResNet18, "dinov2": DINOv2}
