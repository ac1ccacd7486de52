import json

import pytest
import torch
from PIL import Image

from zoo import lab
from zoo.cli import main
from zoo.lab import collapse


def findings(name, tmp_path, **options):
    result = lab.run(name, tmp_path / "plot.png", **options)
    assert len(Image.open(tmp_path / "plot.png").getcolors(1 << 20)) > 20
    return result


def assert_as_predicted(result, **tolerance):
    numeric = [finding for finding in result if not isinstance(finding.predicted, str)]
    assert {f.quantity: f.measured for f in numeric} == pytest.approx(
        {f.quantity: f.predicted for f in numeric}, **tolerance
    )


def test_optimal_discriminator(tmp_path):
    assert_as_predicted(findings("optimal-discriminator", tmp_path), abs=0.012)


def test_oscillation_on_the_command_line(tmp_path, capsys):
    assert main(["lab", "oscillation", "--json", "--out", str(tmp_path / "plot.png")]) == 0
    result = [lab.Finding(**row) for row in json.loads(capsys.readouterr().out)]
    assert result[0].measured > 0 > result[1].measured
    assert_as_predicted(result, rel=0.1)


def test_vanishing_gradient(tmp_path):
    minimax, non_saturating, wasserstein = findings("vanishing-gradient", tmp_path)
    assert minimax.measured < 1e-3
    assert non_saturating.measured > 1
    assert_as_predicted([wasserstein], rel=0.03)


@pytest.mark.slow
def test_parallel_lines(tmp_path):
    result = findings("parallel-lines", tmp_path)
    assert_as_predicted(result, abs=0.03)
    assert all(finding.measured > 5 for finding in result if finding.predicted == "grows without bound")


def test_clipping(tmp_path):
    checks = {
        "most": lambda value: value > 0.5,
        "few": lambda value: value < 0.05,
        "vanishes": lambda value: value < 1e-2,
        "explodes": lambda value: value > 1e2,
        "near 1": lambda value: 0.5 < value < 2,
    }
    assert [
        finding for finding in findings("clipping", tmp_path) if not checks[finding.predicted](finding.measured)
    ] == []


def test_coverage_sees_collapse_and_blur():
    modes = collapse.MIXTURES["grid"]
    points = modes.repeat(100, 1) + collapse.DEVIATION * torch.randn(
        2500, 2, generator=torch.Generator().manual_seed(0)
    )
    assert collapse.coverage(points, modes) == (25, pytest.approx(0.989, abs=0.01))
    assert collapse.coverage(points[::25], modes)[0] == 1
    assert collapse.coverage(points + 0.2, modes) == (0, 0)


@pytest.mark.slow
def test_mode_collapse(tmp_path):
    ring_modes, ring_share, collapsed, *_ = findings("mode-collapse", tmp_path, methods=["wgan-gp", "nsgan"])
    assert collapsed.measured < ring_modes.measured - 1
    assert ring_modes.measured > 6
    assert ring_share.measured > 0.3


@pytest.mark.slow
def test_r3gan_finds_all_25_modes_where_nsgan_does_not():
    torch.manual_seed(0)
    modes = collapse.MIXTURES["grid"]
    r3gan, nsgan = (collapse.samples(name, modes, steps=7000, g_depth=5) for name in ("r3gan", "nsgan"))
    assert collapse.coverage(r3gan, modes)[0] == 25 > collapse.coverage(nsgan, modes)[0]


def test_mistakes(refused):
    assert "Did you mean 'clipping'" in refused("lab", "cliping")
    assert "Choose from: gan" in refused("lab", "mode-collapse", "--methods", "nsgan,lapgan")
    assert "Only mode-collapse" in refused("lab", "clipping", "--methods", "gan")
