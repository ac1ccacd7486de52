"""A PyTorch Lightning model zoo of GANs."""

# Lazy, so that nobody waits for a library they do not call.
lazy from zoo import data, methods
lazy from zoo.errors import ZooError
lazy from zoo.evaluation.copying import copies
lazy from zoo.evaluation.entering import enter
lazy from zoo.evaluation.probing import probe
lazy from zoo.evaluation.scoring import evaluate
lazy from zoo.models.loading import load
lazy from zoo.sharing.conversion import convert
lazy from zoo.sharing.publishing import push
lazy from zoo.spec import Spec
lazy from zoo.training.finetuning import finetune
lazy from zoo.training.run import train

__all__ = [
    "Spec",
    "ZooError",
    "convert",
    "copies",
    "data",
    "enter",
    "evaluate",
    "finetune",
    "load",
    "methods",
    "probe",
    "push",
    "train",
]
