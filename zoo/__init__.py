"""A PyTorch Lightning model zoo of GANs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo import data, methods
    from zoo.errors import ZooError
    from zoo.evaluation.copying import copies
    from zoo.evaluation.probing import probe
    from zoo.evaluation.scoring import evaluate
    from zoo.models.loading import load
    from zoo.sharing.conversion import convert
    from zoo.sharing.publishing import push
    from zoo.spec import Spec
    from zoo.training.finetuning import finetune
    from zoo.training.run import train

__all__ = [
    "Spec",
    "ZooError",
    "convert",
    "copies",
    "data",
    "evaluate",
    "finetune",
    "load",
    "methods",
    "probe",
    "push",
    "train",
]

# Imported on first use, so that nobody waits for a library they do not call.
_HOMES = {
    "Spec": "zoo.spec",
    "ZooError": "zoo.errors",
    "convert": "zoo.sharing.conversion",
    "copies": "zoo.evaluation.copying",
    "evaluate": "zoo.evaluation.scoring",
    "finetune": "zoo.training.finetuning",
    "load": "zoo.models.loading",
    "probe": "zoo.evaluation.probing",
    "push": "zoo.sharing.publishing",
    "train": "zoo.training.run",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in __all__:
        return importlib.import_module(f"zoo.{name}")
    raise AttributeError(f"module 'zoo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
