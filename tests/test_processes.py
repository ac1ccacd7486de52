import json
import os
import random
import signal
import socket
import sys
import time

import pytest
import torch
from support import ROOT, TINY_OPTIONS, ZOO, assert_same_tensors, finish, released_tensors, start

import zoo
from zoo.evaluation.backbone import Backbone

pytestmark = pytest.mark.slow
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def training(bars, out, kimg=4):
    return ["train", "cgan", "--data", bars, "--kimg", kimg, "--checkpoint-seconds", 0.3, "--out", out, *TINY_OPTIONS]


@pytest.fixture(scope="module")
def probes(tmp_path_factory, fetched):
    """What each rank computed, by the number of processes."""
    fetched(Backbone, "resnet18")
    folder = tmp_path_factory.mktemp("probes")
    for count in (1, 2, 3):
        options = [f"--nproc-per-node={count}", f"--master-port={free_port()}", ROOT / "tests/distributed_probe.py"]
        finish(start(*TORCHRUN, *options, folder, ZOO_HOME=str(folder / f"home-{count}")))
    return {count: [torch.load(folder / f"{count}-{rank}.pt") for rank in range(count)] for count in (1, 2, 3)}


@pytest.fixture(scope="module")
def two_process_run(bars, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    finish(start(*ZOO, *training(bars, folder), "--devices", 2))
    return folder


def test_shares_of_a_batch_give_the_gradients_of_the_whole(probes):
    for rank in (*probes[2], *probes[3]):
        torch.testing.assert_close(rank["gradients"], probes[1][0]["gradients"], atol=1e-5, rtol=1e-4)


def test_ranks_draw_different_noise(probes):
    assert len({tuple(rank["noise"].tolist()) for rank in probes[3]}) == 3


def test_101_real_and_103_generated_pictures_get_one_score(probes):
    for rank in (*probes[2], *probes[3]):
        assert rank["scores"] == [pytest.approx(scores, rel=1e-4, abs=1e-6) for scores in probes[1][0]["scores"]]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_once_ends_all_ranks_and_resumes_bit_for_bit(two_process_run, bars, tmp_path, number):
    command = [*ZOO, *training(bars, tmp_path), "--devices", 2]
    process = start(*command)
    while not (tmp_path / "samples").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(number)
    assert "Traceback" not in finish(process, status=128 + number)[1]
    assert 0 < torch.load(tmp_path / "last.ckpt")["zoo"]["clock"]["pictures"] < 4000
    assert "Resuming cgan on 90 pictures of 16x16: 2 x cpu" in finish(start(*command))[1]
    assert_same_tensors(released_tensors(tmp_path), released_tensors(two_process_run))


def test_two_machines_under_torchrun_train_and_resume_like_two_devices(two_process_run, bars, tmp_path):
    def nodes():
        launch = [*TORCHRUN, "--nnodes=2", "--nproc-per-node=1", f"--master-port={free_port()}"]
        return [start(*launch, f"--node-rank={rank}", "-m", "zoo", *training(bars, tmp_path)) for rank in (0, 1)]

    stopped = nodes()
    while not saves(tmp_path) and stopped[0].poll() is None:
        time.sleep(0.02)
    stopped[1].terminate()
    assert all("The run is saved" in finish(node, status=1)[1] for node in stopped)
    assert not (tmp_path / "release").exists()
    assert ["Resuming" in finish(node)[1] for node in nodes()] == [True, False]
    assert_same_tensors(released_tensors(tmp_path), released_tensors(two_process_run))


def test_two_machines_with_slurms_variables_train_like_two_devices(two_process_run, bars, tmp_path):
    job = {
        "SLURM_JOB_NAME": "zoo",
        "SLURM_JOB_ID": "1",
        "SLURM_NODELIST": "127.0.0.1",
        "SLURM_NNODES": "2",
        "SLURM_NTASKS": "2",
        "SLURM_NTASKS_PER_NODE": "1",
        "SLURM_LOCALID": "0",
        "MASTER_PORT": str(free_port()),
    }
    for task in [start(*ZOO, *training(bars, tmp_path), **job, SLURM_PROCID=rank, SLURM_NODEID=rank) for rank in "01"]:
        finish(task)
    assert_same_tensors(released_tensors(tmp_path), released_tensors(two_process_run))


def test_machines_that_see_other_pictures_stop_together(bars, tmp_path):
    launch = [*TORCHRUN, "--nnodes=2", "--nproc-per-node=1", f"--master-port={free_port()}"]
    commands = [training(f"{bars}[:{80 + rank}]", tmp_path) for rank in (0, 1)]
    for node in [start(*launch, f"--node-rank={rank}", "-m", "zoo", *commands[rank]) for rank in (0, 1)]:
        assert "see other pictures" in finish(node, status=1)[1]


def test_a_timed_run_on_two_processes_ends_together(bars, tmp_path):
    options = ["--data", bars, "--minutes", 0.03, "--devices", 2, "--out", tmp_path, *TINY_OPTIONS]
    assert "left" in finish(start(*ZOO, "train", "wgan-gp", *options))[1]
    assert json.loads((tmp_path / "release/metrics.json").read_text())["training"]["seconds"] >= 1.8
    assert zoo.load(tmp_path).sample(2).isfinite().all()


def test_divergence_stops_all_ranks(bars, tmp_path):
    errors = finish(start(*ZOO, *training(bars, tmp_path), "--devices", 2, "--lr", 1e30), status=1)[1]
    assert "diverged" in errors
    assert "Traceback" not in errors


def saves(run):
    return set(run.glob("samples/[0-9]*.png"))


@pytest.mark.parametrize("devices", [1, 2])
def test_a_run_killed_at_20_random_moments_ends_with_the_weights_of_one_never_stopped(devices, bars, tmp_path):
    """It saves at every step, so most kills land in a save. The last ones land in the release."""

    def command(out):
        options = ["--kimg", 0.32, "--checks", 4, "--checkpoint-seconds", 0, "--devices", devices, *TINY_OPTIONS]
        return [*ZOO, "train", "auto", "--data", bars, "--out", out, "--feature-weight=0", "--keep-best=no", *options]

    finish(start(*command(tmp_path / "whole")))
    times = sorted(path.stat().st_mtime for path in saves(tmp_path / "whole"))
    run, moments = tmp_path / "killed", random.Random(devices)
    for steps in [*sorted(moments.sample(range(1, 38), 18)), 40, 40]:
        if (marker := run / "zoo-run.json").exists():
            os.utime(marker, (0, 0))  # a run writes it again as it starts to train
        process = start(*command(run), new_session=True)
        while process.poll() is None and not (marker.exists() and marker.stat().st_mtime and _steps(run) >= steps):
            time.sleep(0.005)
        time.sleep(moments.uniform(0, (times[-1] - times[0]) / 40))
        os.killpg(process.pid, signal.SIGKILL)
        finish(process, status=-signal.SIGKILL)
    finish(start(*command(run)))
    assert_same_tensors(released_tensors(run), released_tensors(tmp_path / "whole"))
    assert list(run.rglob(".partial*")) == []


def _steps(run):
    return max((int(path.stem) // 8 for path in saves(run)), default=0)
