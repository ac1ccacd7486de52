import functools
import http.server
import os
import shutil
import threading
import time
import types

import hypothesis
import pytest
import torch
from huggingface_hub import constants, hf_api
from huggingface_hub.utils import _http
from loopback_hub import LoopbackHub
from support import TINY, TinyBackbone, TinyFeatures, tiny_stages, write_npz

import zoo
from zoo.cli import main
from zoo.evaluation import backbone, copying, pretrained
from zoo.methods import Method
from zoo.networks import devices
from zoo.pictures.sources import Source
from zoo.training import choices, guard

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cpu_only():
    """Only the CPU repeats a run bit for bit. Yields the true count of GPUs, for the tests that want one."""
    with pytest.MonkeyPatch.context() as patch:
        count = devices.gpu_count()
        patch.setattr(devices, "gpu_count", lambda: 0)
        yield count


@pytest.fixture(autouse=True)
def private_home(request, tmp_path_factory, monkeypatch):
    """Quick tests get an empty cache. Slow ones keep the user's, which holds the data and the backbone."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setenv("ZOO_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(autouse=True)
def tiny_resnet(request, monkeypatch):
    """Quick tests need no network, so small random layers stand in for ResNet-18 wherever training reads it."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(guard, "Backbone", TinyBackbone)
        monkeypatch.setattr(pretrained, "resnet_stages", tiny_stages)
        monkeypatch.setattr(choices, "resnet_weights", lambda: None)


@pytest.fixture
def brief_copy_check(monkeypatch):
    """For tests of other things. The full check is a quarter of a tiny run."""
    monkeypatch.setattr(copying, "SAMPLES", copying.FEWEST_SAMPLES)


@pytest.fixture(scope="session")
def bars(tmp_path_factory):
    return write_npz(tmp_path_factory.mktemp("data") / "bars.npz", 90)


@pytest.fixture(scope="session")
def finished_run(bars, tmp_path_factory):
    return zoo.train("cgan", bars, out=tmp_path_factory.mktemp("runs") / "run", kimg=0.16, **TINY).parent


@pytest.fixture
def model(finished_run, tmp_path):
    """A release folder that a test may change."""
    return shutil.copytree(finished_run / "release", tmp_path / "model")


@pytest.fixture
def tiny_backbone(monkeypatch):
    """A small network in the place of each pretrained one. Returns the sizes of the batches that it has seen."""
    seen = []
    for name in pretrained.NETWORKS:
        monkeypatch.setitem(pretrained.NETWORKS, name, lambda: TinyFeatures(seen))
        monkeypatch.setitem(backbone.FINGERPRINTS, name, (1.0,))
    monkeypatch.setattr(backbone.Backbone, "fingerprint", lambda self: torch.ones(1))
    return seen


@pytest.fixture
def refused(capsys):
    """Run a command that must fail as a user's mistake, and return its message."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 1
        output = capsys.readouterr()
        assert output.out == ""
        return output.err[output.err.rindex("zoo: ") :]

    return run


@pytest.fixture(scope="session")
def fetched():
    """Call something that needs a download. Without the network the test is skipped, except in CI."""

    def call(function, *arguments):
        try:
            return function(*arguments)
        except zoo.ZooError as error:
            if os.environ.get("CI"):
                raise
            pytest.skip(str(error))

    return call


@pytest.fixture(scope="session")
def fashion(fetched):
    return fetched(Source.parse("fashion:train").read)


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on loopback."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with LoopbackHub() as server:
        settings = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
            "HF_TOKEN_PATH": str(tmp_path / "no-token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": constants.DEFAULT_ETAG_TIMEOUT,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        monkeypatch.setattr(_http, "time", types.SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None}))
        monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
        monkeypatch.delenv("HF_HUB_ETAG_TIMEOUT", raising=False)
        monkeypatch.setenv("HF_TOKEN", server.token)
        yield server


@pytest.fixture
def at_step(monkeypatch):
    """Call `action(method)` once, after the given step."""

    def arrange(step, action):
        pending, training_step = [action], Method.training_step

        def watched(method, batch, batch_idx):
            training_step(method, batch, batch_idx)
            if method.clock.steps == step and pending:
                pending.pop()(method)

        monkeypatch.setattr(Method, "training_step", watched)

    return arrange
