import functools
import http.server
import os
import shutil
import threading

import hypothesis
import pytest
import torch
from support import TINY, TinyFeatures, write_npz

import zoo
from zoo.cli import main
from zoo.evaluation import backbone, pretrained
from zoo.networks import devices
from zoo.pictures.sources import Source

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
