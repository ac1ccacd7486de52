"""The benchmarks run, and report what they measure. No test asserts a speed."""

import json

import pytest

from benchmarks import quality
from benchmarks.speed.timing import Row


def test_a_row_gives_the_median_and_the_spread_of_its_ratios():
    assert Row("job", "peer", 3, [1, 1, 2], [2, 4, 5]).cells()[2:] == ["1", "4", "**2.5** (2 to 4)", "3, **missed**"]
    assert Row("job", "peer", 3, [1], [3]).cells()[4:] == ["**3** (one round)", "3, met"]


@pytest.mark.slow
def test_a_baseline_trains_once_and_is_scored_like_auto(tmp_path, monkeypatch, fetched):
    monkeypatch.setattr(quality, "COUNT", 16)
    monkeypatch.setattr(quality, "SEEDS", [0])
    monkeypatch.setattr(quality, "AUTO_MINUTES", {"dcgan": [0.02], "tuned": []})
    monkeypatch.setattr(quality, "BASELINE_MINUTES", {"dcgan": 0.02, "tuned": 0.02})
    (row,) = fetched(list, quality.rows("mnist", tmp_path))
    auto, dcgan, tuned = (
        each["fid"] for path in sorted(tmp_path.iterdir()) for each in json.loads(path.read_text()).values()
    )
    assert (row[2], row[-1]) == (f"{auto:.1f}", f"{dcgan:.1f}")
    assert min(auto, dcgan, tuned) > 0
    monkeypatch.setattr(quality, "fid", None)
    assert list(quality.rows("mnist", tmp_path)) == [row]
