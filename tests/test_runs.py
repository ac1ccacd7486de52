import json
import os
import signal
import sys
import time
import types

import pytest
import torch
from filelock import FileLock
from support import (
    TINY,
    TINY_OPTIONS,
    assert_same_tensors,
    contents,
    data_for,
    fitting,
    released_tensors,
    terminate,
    write_npz,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zoo
from zoo.methods import clock
from zoo.models.records import ANIMATION, ILLUSTRATION, RELEASE_FILES
from zoo.networks import devices
from zoo.training import checkpoints, release

pytestmark = pytest.mark.usefixtures("brief_copy_check")


@pytest.mark.parametrize("name", zoo.methods.names())
def test_a_stopped_run_resumes_bit_for_bit(name, bars, tmp_path, at_step):
    data, tiny = data_for(name, bars), fitting(name, TINY)
    zoo.train(name, data, out=tmp_path / "whole", kimg=0.16, **tiny)
    for stop in (7, 12, 20):  # within an epoch, at its end, and at the end of the run
        at_step(stop, terminate)
        with pytest.raises(checkpoints.Stopped, match="the same command resumes") as stopped:
            zoo.train(name, data, out=tmp_path / "parts", kimg=0.16, **tiny)
        assert stopped.value.exit_status == 143
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        assert zoo.load(tmp_path / "parts").sample(1).isfinite().all()
        at_step(1, lambda method: pytest.fail("the run started again"))
    zoo.train(name, data, out=tmp_path / "parts", kimg=0.16, **tiny)
    assert_same_tensors(released_tensors(tmp_path / "whole"), released_tensors(tmp_path / "parts"))


def test_a_run_stopped_after_every_step_resumes_bit_for_bit(tmp_path, at_step):
    data = write_npz(tmp_path / "few.npz", 20)  # three steps an epoch
    zoo.train("nsgan", data, out=tmp_path / "whole", kimg=0.08, **TINY)
    for step in range(1, 11):
        at_step(step, terminate)
        with pytest.raises(checkpoints.Stopped):
            zoo.train("nsgan", data, out=tmp_path / "parts", kimg=0.08, **TINY)
    zoo.train("nsgan", data, out=tmp_path / "parts", kimg=0.08, **TINY)
    assert_same_tensors(released_tensors(tmp_path / "whole"), released_tensors(tmp_path / "parts"))


def test_a_timed_run_counts_the_time_before_a_stop(bars, tmp_path, at_step):
    def use_up_the_time(method):
        method.clock.seconds += 600
        terminate(method)

    at_step(3, use_up_the_time)
    with pytest.raises(checkpoints.Stopped):
        zoo.train("nsgan", bars, out=tmp_path, minutes=10, **TINY)
    metrics = json.loads((zoo.train("nsgan", bars, out=tmp_path, minutes=10, **TINY) / "metrics.json").read_text())
    assert metrics["training"]["pictures_seen"] == 24


def test_seeds_give_different_runs(bars, finished_run, tmp_path):
    other = zoo.train("cgan", bars, out=tmp_path, kimg=0.16, seed=1, **TINY)
    assert not torch.allclose(zoo.load(other).sample(1), zoo.load(finished_run).sample(1), atol=0.01)


def test_a_finished_run_holds_a_release_with_no_local_path(finished_run, bars):
    files = contents(finished_run / "release")
    assert {path.name for path in files} == set(RELEASE_FILES) - {ILLUSTRATION, ANIMATION}
    for private in (str(bars.parent), bars.name, str(finished_run)):
        assert [path.name for path, content in files.items() if private.encode() in content] == []


def test_the_released_recipe_reproduces_the_model(finished_run, bars, tmp_path):
    zoo.train(finished_run / "release/recipe.yaml", bars, out=tmp_path)
    assert_same_tensors(released_tensors(tmp_path), released_tensors(finished_run))


def test_tensorboard_reads_losses_scores_and_grids_from_both_sides_of_a_stop(bars, tmp_path, at_step, tiny_backbone):
    options = {"out": tmp_path, "kimg": 0.88, "score": "resnet18", "score_samples": 30, **TINY}
    at_step(57, terminate)
    with pytest.raises(checkpoints.Stopped):
        zoo.train("nsgan", bars, **options)
    zoo.train("nsgan", bars, **options)
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [event.value for event in logs.Scalars("kimg")] == pytest.approx([0.4, 0.8])
    assert len(logs.Scalars("loss/generator")) == len(logs.Images("samples")) == 2
    assert len(list((tmp_path / "samples").glob("*.png"))) == 2
    (score,) = json.loads((tmp_path / "release/metrics.json").read_text())["scores"]
    assert logs.Scalars("fd-resnet18")[-1].value == pytest.approx(score["values"]["fd-resnet18"])


def test_the_release_reproduces_its_logged_score(bars, tmp_path, tiny_backbone):
    folder = zoo.train("cgan", bars, out=tmp_path, kimg=0.1, score="inception", score_samples=90, **TINY)
    (logged,) = json.loads((folder / "metrics.json").read_text())["scores"]
    again = zoo.evaluate(folder, bars, n=90, metrics="fid")
    assert (again["fid"], again["protocol"]) == (pytest.approx(logged["values"]["fid"]), logged["protocol"])


def test_fewer_pictures_than_a_batch_still_train(tmp_path):
    folder = zoo.train("nsgan", write_npz(tmp_path / "few.npz", 3), out=tmp_path / "run", kimg=0.04, **TINY)
    assert json.loads((folder / "metrics.json").read_text())["training"]["pictures_seen"] == 40


def test_a_finished_run_is_left_alone(finished_run, bars):
    before = contents(finished_run)
    assert zoo.train("cgan", bars, out=finished_run, kimg=0.16, **TINY) == finished_run / "release"
    assert contents(finished_run) == before


def test_a_changed_recipe_or_data_set_never_continues_a_run(finished_run, bars, tmp_path, refused):
    before, command = contents(finished_run), ["train", "cgan", "--out", finished_run, *TINY_OPTIONS]
    assert "kimg was 0.16 and is now 1.0" in refused(*command, "--data", bars, "--kimg", 1)
    assert "the data" in refused(*command, "--data", write_npz(tmp_path / "other.npz", 90, seed=1), "--kimg", 0.16)
    assert contents(finished_run) == before


def test_a_folder_with_other_files_or_another_process_in_it_is_refused(bars, tmp_path, refused):
    command = ["train", "nsgan", "--data", bars, "--kimg", 0.01, "--out", tmp_path]
    with FileLock(tmp_path / ".lock"):
        assert "Another process" in refused(*command)
    (tmp_path / "recipe.yaml").write_text("mine")
    assert "not a run folder" in refused(*command)
    assert (tmp_path / "recipe.yaml").read_text() == "mine"


def test_nan_stops_the_run_and_keeps_the_last_good_state(bars, tmp_path, at_step):
    at_step(3, lambda method: method.discriminator.judge.weight.data.fill_(float("nan")))
    with pytest.raises(zoo.ZooError, match="diverged"):
        zoo.train("nsgan", bars, out=tmp_path, kimg=1, checkpoint_seconds=0, **TINY)
    saved = torch.load(tmp_path / "last.ckpt", weights_only=True)
    assert saved["zoo"]["clock"]["steps"] == 2
    assert all(tensor.isfinite().all() for tensor in saved["state_dict"].values())


def test_a_full_disk_leaves_the_previous_checkpoint(bars, tmp_path, at_step, monkeypatch, refused):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    at_step(3, lambda method: monkeypatch.setattr(os, "fsync", full))
    options = ["--kimg", 1, "--checkpoint-seconds", 0, "--out", tmp_path, *TINY_OPTIONS]
    assert "No space left" in refused("train", "nsgan", "--data", bars, *options)
    assert torch.load(tmp_path / "last.ckpt", weights_only=True)["zoo"]["clock"]["steps"] == 2
    assert list(tmp_path.rglob(".partial*")) == []


def test_a_crash_while_releasing_leaves_no_half_release(bars, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(release, "write_card", lambda folder: 1 / 0)
        zoo.train("nsgan", bars, out=tmp_path, kimg=0.02, **TINY)
    assert not (tmp_path / "release").exists()
    assert (zoo.train("nsgan", bars, out=tmp_path, kimg=0.02, **TINY) / "README.md").exists()


def test_a_checkpoint_cannot_run_code(bars, tmp_path, at_step):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    at_step(1, terminate)
    with pytest.raises(checkpoints.Stopped):
        zoo.train("nsgan", bars, out=tmp_path, kimg=1, **TINY)
    torch.save({"state_dict": Payload()}, tmp_path / "last.ckpt")
    with pytest.raises(zoo.ZooError, match="more than plain data"):
        zoo.train("nsgan", bars, out=tmp_path, kimg=1, **TINY)
    assert not (tmp_path / "ran").exists()


def test_an_unfinished_run_can_be_fine_tuned_but_not_pushed(bars, tmp_path, at_step, refused):
    at_step(2, terminate)
    with pytest.raises(checkpoints.Stopped):
        zoo.train("nsgan", bars, out=tmp_path / "stopped", kimg=1, **TINY)
    tuned = zoo.finetune(tmp_path / "stopped", bars, out=tmp_path / "tuned", kimg=0.008, lr=1e-7)
    torch.testing.assert_close(zoo.load(tuned).sample(2), zoo.load(tmp_path / "stopped").sample(2), atol=1e-3, rtol=0)
    assert "no release yet" in refused("push", tmp_path / "stopped", "ada/bars")


def test_saving_is_not_training_time(bars, tmp_path, monkeypatch):
    def slow_save(*arguments):
        delays.append(1000)
        save_picture(*arguments)

    delays, save_picture = [], checkpoints.save_picture
    monkeypatch.setattr(checkpoints, "save_picture", slow_save)
    monkeypatch.setattr(clock, "time", types.SimpleNamespace(monotonic=lambda: time.monotonic() + sum(delays)))
    folder = zoo.train("nsgan", bars, out=tmp_path, kimg=0.024, checkpoint_seconds=0, **TINY)
    assert len(delays) == 3
    assert json.loads((folder / "metrics.json").read_text())["training"]["seconds"] < 1000


def test_a_slurm_batch_script_without_srun_trains_alone(bars, tmp_path, monkeypatch, capsys, refused):
    job = {"ENVIRONMENT": "BATCH", "SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_NNODES": "1"}
    for name, value in job.items():
        monkeypatch.setenv(name, value)
    zoo.train("nsgan", bars, out=tmp_path / "alone", kimg=0.008, **TINY)
    assert "1 x cpu" in capsys.readouterr().err
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    assert "--ntasks-per-node" in refused("train", "nsgan", "--data", bars, "--out", tmp_path / "run")


def test_several_devices_need_a_script(bars, tmp_path, monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    with pytest.raises(zoo.ZooError, match="Use a script"):
        zoo.train("nsgan", bars, out=tmp_path, devices=2)


def test_a_gpu_is_used_and_scores_like_the_cpu(bars, tmp_path, monkeypatch, cpu_only, tiny_backbone, capsys):
    if not cpu_only:
        pytest.skip("needs a GPU")
    with monkeypatch.context() as patch:
        patch.setattr(devices, "gpu_count", lambda: 1)
        folder = zoo.train("cgan", bars, out=tmp_path, kimg=1, score="resnet18", **TINY)
        on_gpu = zoo.evaluate(folder, bars, n=90)["fid"]
    assert "1 x cuda" in capsys.readouterr().err
    assert on_gpu == pytest.approx(zoo.evaluate(folder, bars, n=90)["fid"], rel=1e-3)
