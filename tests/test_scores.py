import json
import math
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import bar_pictures, write_npz
from torch_fidelity import metric_fid, metric_kid
from torchmetrics import MetricCollection

import zoo
from zoo import console, storage
from zoo.cli import main
from zoo.evaluation import features, metrics, statistics

pytestmark = pytest.mark.usefixtures("tiny_backbone")
KINDS = ["fid", "is", "kid", "precision", "recall"]
REAL, OTHER = bar_pictures(90)[0], bar_pictures(60, seed=1)[0]


def numbers(result):
    return {kind: result[kind] for kind in KINDS}


def nchw(images):
    return torch.from_numpy(images).permute(0, 3, 1, 2)


@given(counts=st.tuples(st.integers(2, 60), st.integers(2, 60)), seed=st.integers(0, 99))
def test_frechet_distance_is_torch_fidelitys_for_any_counts(counts, seed):
    random = torch.Generator().manual_seed(seed)
    first, second = (torch.randn(count, 24, generator=random, dtype=torch.float64).exp() for count in counts)
    moments = map(metric_fid.fid_features_to_statistics, (first, second))
    (expected,) = metric_fid.fid_statistics_to_metric(*moments, verbose=False).values()
    assert statistics.frechet_distance(first, second) == pytest.approx(expected, rel=1e-5)
    assert 0 <= statistics.frechet_distance(first, first) < 1e-9


@given(counts=st.tuples(st.integers(2, 300), st.integers(2, 300)), seed=st.integers(0, 99))
def test_sets_that_are_taken_in_parts_give_torch_fidelitys_distances(counts, seed):
    random = torch.Generator().manual_seed(seed)
    first, second = (torch.rand(count, 8, generator=random) + shift for shift, count in enumerate(counts))
    whole = statistics.frechet_distance(first, second)
    with mock.patch.multiple(statistics, KID_SUBSET_SIZE=20, DISTANCE_ROWS=50, FACTOR_ROWS=30):
        expected = metric_kid.kid_features_to_metric(first, second, kid_subset_size=min(20, *counts), verbose=False)
        assert statistics.kernel_distance(first, second) == pytest.approx(
            expected[metric_kid.KEY_METRIC_KID_MEAN], 1e-4
        )
        assert statistics.frechet_distance(first, second) == pytest.approx(whole)


def test_a_model_and_its_saved_pictures_get_the_same_score(model, bars, tmp_path):
    expected = zoo.evaluate(model, bars, n=70, seed=3)
    for out in (f"{tmp_path}/pngs/", f"{tmp_path}/samples.npz"):
        assert main(["sample", str(model), "-n", "70", "--seed", "3", "--out", out]) == 0
        assert zoo.evaluate(out, bars) == expected | {"seed": None, "evaluations": None}
    assert numbers(zoo.evaluate(zoo.load(model).sample(70, seed=3), bars)) == numbers(expected)
    assert zoo.evaluate(model, bars, n=70, seed=4)["fid"] != expected["fid"]


@pytest.mark.parametrize("scale", [lambda x: x / 255, lambda x: x * 1.0, lambda x: x - 128.0, lambda x: x * math.nan])
def test_floats_in_a_wrong_range_are_refused(scale):
    with pytest.raises(zoo.ZooError, match=r"\[-1, 1\]"):
        zoo.evaluate(scale(nchw(OTHER)), REAL)
    with pytest.raises(zoo.ZooError, match=r"\[-1, 1\]"):
        metrics.FrechetDistance().update(scale(nchw(OTHER)))


def test_two_pictures_get_finite_scores_that_are_flagged_and_one_is_refused(capsys):
    result = zoo.evaluate(OTHER[:2], REAL[:2])
    assert all(map(math.isfinite, numbers(result).values()))
    assert result["protocol"]["biased"]
    assert "biased" in capsys.readouterr().err
    with pytest.raises(zoo.ZooError, match="at least 2"):
        zoo.evaluate(OTHER[:1], REAL)


def test_a_set_against_itself_is_perfect():
    result = zoo.evaluate(REAL, REAL)
    assert (result["fid"], result["precision"], result["recall"]) == (pytest.approx(0, abs=1e-6), 1, 1)


def test_precision_sees_quality_and_recall_sees_coverage():
    result = zoo.evaluate(OTHER[::3], REAL)  # good pictures of one class in three
    assert result["precision"] > 0.7
    assert result["recall"] <= 1 / 3


def test_pictures_sorted_by_class_score_like_mixed_ones():
    images, labels = bar_pictures(300, seed=2)
    mixed = zoo.evaluate(np.random.default_rng(0).permutation(images), REAL)
    by_class = zoo.evaluate(images[np.argsort(labels)], REAL)
    assert mixed["is"] > 1.2
    assert by_class["is"] == pytest.approx(mixed["is"], rel=0.03)
    assert by_class["kid"] == pytest.approx(mixed["kid"], abs=0.02 * zoo.evaluate(images[::3], REAL)["kid"])


def test_reference_features_are_cached_by_content(tmp_path, tiny_backbone):
    def pictures_run(reference):
        tiny_backbone.clear()
        results.append(zoo.evaluate(OTHER, reference))
        return sum(tiny_backbone)

    results, changed = [], REAL.copy()
    changed[-1, 0, 0] ^= 1
    assert pictures_run(REAL) == 60 + 90
    assert pictures_run(write_npz(tmp_path / "renamed.npz", 90)) == 60
    (cached,) = (storage.home() / "features").iterdir()
    cached.write_bytes(cached.read_bytes()[:500])
    assert pictures_run(REAL) == 60 + 90
    assert results[0] == results[1] == results[2]
    assert pictures_run(changed) == 60 + 90
    assert results[3]["protocol"] != results[0]["protocol"]


@pytest.mark.parametrize("devices", [2, 3])
def test_the_number_of_devices_does_not_change_a_score(model, devices, monkeypatch, tmp_path):
    real = bar_pictures(101)[0]
    expected = zoo.evaluate(model, real, n=103)
    monkeypatch.setenv("ZOO_HOME", str(tmp_path))
    assert zoo.evaluate(model, real, n=103, devices=devices) == expected


def test_a_long_evaluation_shows_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(features, "progress", lambda *given: console.progress(*given, delay=0, mininterval=0))
    zoo.evaluate(OTHER, REAL)
    assert "16/60 [00:00<00:0" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"backbone": "facebook/dinov2-small"}, ["fd-dinov2", "kd-dinov2", "precision-dinov2", "recall-dinov2"]),
        ({"backbone": "resnet18", "metrics": "FID, kid"}, ["fd-resnet18", "kd-resnet18"]),
        ({"metrics": ["fd-dinov2"]}, ["fd-dinov2"]),
    ],
)
def test_other_backbones_never_borrow_inceptions_names(options, names):
    assert list(zoo.evaluate(OTHER, REAL, **options)) == [*names, "seed", "protocol", "options", "evaluations"]


def test_json_is_all_that_reaches_stdout(model, bars, capsys):
    assert main(["evaluate", str(model), "--data", str(bars), "-n", "20", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result == zoo.evaluate(model, bars, n=20)
    assert (result["protocol"]["samples"], result["protocol"]["reference_count"]) == (20, 90)
    assert bars.name not in json.dumps(result)


def test_metrics_agree_with_evaluate_and_keep_the_backbone_out_of_checkpoints():
    classes = [
        metrics.FrechetDistance,
        metrics.InceptionScore,
        metrics.KernelDistance,
        metrics.Precision,
        metrics.Recall,
    ]
    singles, together = MetricCollection(dict(zip(KINDS, (kind() for kind in classes), strict=True))), metrics.Scores()
    for metric in (singles, together):
        metric.update(nchw(REAL[:5]), real=False)
        metric.reset()
        for batch in nchw(REAL).split(32):
            metric.update(batch, real=True)
        metric(nchw(OTHER) / 127.5 - 1, real=False)
        values = {name: value.item() for name, value in metric.compute().items()}
        assert values == pytest.approx(numbers(zoo.evaluate(OTHER, REAL)), rel=1e-4)
        assert metric.state_dict() == {}


def test_part_of_a_set_sorted_by_class_keeps_every_class(tmp_path):
    images, labels = bar_pictures(90, seed=1)
    np.savez(tmp_path / "mixed.npz", images=images, labels=labels)
    np.savez(tmp_path / "sorted.npz", images=images[np.argsort(labels)], labels=np.sort(labels))
    assert zoo.evaluate(tmp_path / "mixed.npz", REAL, n=30) == zoo.evaluate(images[:30], REAL)
    assert zoo.evaluate(tmp_path / "sorted.npz", REAL, n=30)["fid"] < zoo.evaluate(images[::3], REAL)["fid"] / 20


def test_a_callers_low_precision_reaches_no_score_and_is_restored(monkeypatch, tmp_path):
    expected = zoo.evaluate(OTHER, REAL)
    (tmp_path / "unwritable").touch()
    monkeypatch.setenv("ZOO_HOME", str(tmp_path / "unwritable"))
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"
    try:
        with torch.autocast("cpu", torch.bfloat16):
            assert zoo.evaluate(OTHER, REAL) == expected
        assert torch.backends.mkldnn.matmul.fp32_precision == "bf16"
    finally:
        torch.backends.mkldnn.matmul.fp32_precision = "none"


def test_a_score_that_could_not_be_saved_is_not_computed(finished_run, bars, tiny_backbone):
    with pytest.raises(zoo.ZooError, match="saved only in"):
        zoo.evaluate(finished_run / "latest", bars, save=True)
    assert tiny_backbone == []
