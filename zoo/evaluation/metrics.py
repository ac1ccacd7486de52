"""The scores as torchmetrics `Metric`s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from zoo.errors import ZooError
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.features import Extractor, gathered
from zoo.evaluation.protocol import choose
from zoo.evaluation.subjects import as_pictures

NO_INDEX = -1


class Scores(Metric):
    """Several scores from one pass of the backbone. `compute` returns them by name."""

    is_differentiable = False
    full_state_update = False

    def __init__(self, metrics: str | Sequence[str] | None = None, backbone: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        backbone, kinds = choose(metrics, backbone)
        self.backbone = Backbone(backbone)
        self.kinds = self.backbone.kinds(kinds)
        for state in ("real_features", "real_indices", "generated_features", "generated_indices"):
            self.add_state(state, default=[], dist_reduce_fx="cat")

    def update(self, pictures: Tensor, real: bool = False, indices: Tensor | None = None) -> None:
        """Add NCHW pictures, uint8 or within [-1, 1].

        `indices` are their places in the data set. With them, the duplicates that a `DistributedSampler` pads its
        shares with count once, and the order does not depend on the number of processes.
        """
        if indices is not None and len(indices) != len(pictures):
            raise ZooError(f"Got {len(indices)} indices for {len(pictures)} pictures. Give one each.")
        self.backbone = self.backbone.on(self.device)
        features = Extractor(self.backbone, [self.device]).of_pictures(as_pictures(pictures), "Features")
        side = "real" if real else "generated"
        indices = torch.full([len(features)], NO_INDEX) if indices is None else torch.as_tensor(indices)
        for state, part in ((f"{side}_features", features), (f"{side}_indices", indices)):
            setattr(self, state, [*getattr(self, state), part])  # a new list: a MetricCollection shares the old one

    def forward(self, *arguments: Any, **options: Any) -> None:
        """As `update`: one batch of one side has no score of its own."""
        self.update(*arguments, **options)

    def compute(self) -> Any:
        values = self.backbone.scores(self.kinds, self._features("generated"), self._features("real"))
        return {name: torch.tensor(value, device=self.device) for name, value in values.items()}

    def _sync_dist(self, dist_sync_fn: Any = None, process_group: Any = None) -> None:
        # The stock gathering hangs if some process has no pictures of one side.
        for state in self._defaults:
            shares = gathered([part.cpu() for part in getattr(self, state)], process_group or self.process_group)
            setattr(self, state, [part for share in shares for part in share])

    def _features(self, side: str) -> Tensor:
        if not getattr(self, f"{side}_features"):
            return torch.empty(0)
        features, indices = (
            torch.cat([part.cpu() for part in getattr(self, f"{side}_{state}")]) for state in ("features", "indices")
        )
        if (indices == NO_INDEX).any():
            return features
        return features[torch.from_numpy(np.unique(indices.numpy(), return_index=True)[1])]


class _SingleScore(Scores):
    kind: str

    def __init__(self, backbone: str | None = None, **options: Any) -> None:
        super().__init__(self.kind, backbone, **options)

    def compute(self) -> Tensor:
        (value,) = super().compute().values()
        return value


class FrechetDistance(_SingleScore):
    kind, higher_is_better = "fid", False


class KernelDistance(_SingleScore):
    kind, higher_is_better = "kid", False


class InceptionScore(_SingleScore):
    kind, higher_is_better = "is", True


class Precision(_SingleScore):
    kind, higher_is_better = "precision", True


class Recall(_SingleScore):
    kind, higher_is_better = "recall", True
