"""The package as users get it, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from zoo.models.catalogue import bundled_models

pytestmark = pytest.mark.slow
CHECK = """
import sys, zoo
from zoo.training.recipe import read_recipe
assert zoo.__file__.startswith(sys.argv[1]), zoo.__file__
assert zoo.load("cgan.fashion").sample(16).shape == (16, 1, 28, 28)
assert read_recipe("cgan.fashion")["method"] == "cgan"
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # by way of the source archive
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_zoo_carries_its_models_and_recipes(origin, tmp_path):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, origin(tmp_path))
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    run(sys.executable, "-c", CHECK, site, **elsewhere)
    assert len(run(site / "bin/zoo", "list", **elsewhere).splitlines()) == 1 + len(bundled_models())
