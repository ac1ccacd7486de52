"""From z and a label to the style w."""

import math
from itertools import pairwise

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.networks.canvas import Channels
from zoo.networks.labels import LabelEncoder
from zoo.networks.styles.layers import Dense, normalised
from zoo.spec import Spec
from zoo.validation import Fields


class MappingLayout(Fields):
    mapping_layers: int = Field(2, ge=0, le=64)
    mapping_width: Channels | None = None  # of its hidden layers; by default that of its output
    mapping_rate: float = Field(0.01, gt=0, le=100)
    label_dim: Channels | None = None  # by default that of the output


class Mapping(nn.Module):
    def __init__(self, spec: Spec, z_dim: int, outputs: int, layout: MappingLayout) -> None:
        super().__init__()
        label_dim = (layout.label_dim or outputs) if spec.labelled else 0
        self.encode_label = LabelEncoder(spec, label_dim) if label_dim else None
        if label_dim:
            self.label_bias = nn.Parameter(torch.zeros(label_dim))
            if spec.vectors:  # or the normalisation would hide a vector's length
                nn.init.normal_(self.label_bias)
        sizes = [z_dim + label_dim, *[layout.mapping_width or outputs] * (layout.mapping_layers - 1), outputs]
        pairs = list(pairwise(sizes))[: layout.mapping_layers]
        self.layers = nn.Sequential(*(Dense(*pair, rate=layout.mapping_rate, leaky=True) for pair in pairs))
        self.outputs = outputs if pairs else sizes[0]

    def forward(self, z: Tensor | None, labels: Tensor | None) -> Tensor:
        parts = [] if z is None else [z]
        if self.encode_label is not None:
            gain = 1 if self.encode_label.standardises else 1 / math.sqrt(self.encode_label.num_embeddings)
            parts.append(self.encode_label(labels) * gain + self.label_bias)
        return self.layers(torch.cat([normalised(part) for part in parts], 1))
