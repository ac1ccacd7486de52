import json
import sys

import numpy as np
import pytest
from PIL import Image
from support import finish, start

import zoo
from zoo.cli import main
from zoo.pictures.tensors import to_pixels


def printed_json(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_list(capsys):
    rows = {row["name"]: (row["method"], row["data"]) for row in printed_json(capsys, "list")}
    assert rows["wgan-gp.fashion"] == ("wgan-gp", "fashion")
    assert main(["list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["name", *rows]


def test_a_grid_holds_the_samples_in_order(tmp_path):
    options = ["-n", "5", "--seed", "2", "--label", "Sneaker", "--out", f"{tmp_path}/new/grid.png"]
    assert main(["sample", "cgan.fashion", *options]) == 0
    sheet, expected = np.asarray(Image.open(tmp_path / "new/grid.png")), zoo.load("cgan.fashion").sample(5, 2, 7)
    assert sheet.shape == (58, 88)
    assert np.abs(sheet[30:, 30:58].astype(int) - to_pixels(expected)[4, ..., 0]).max() <= 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample cgan.fashon --out new.png", "Did you mean 'cgan.fashion'"),
        ("sample cgan.fashion --label snaeker --out new/", "Did you mean 'sneaker'"),
        ("sample nsgan.fashion --label 1 --out new.png", "has no classes"),
        ("sample nsgan.fashion --out new.txt", "Cannot write"),
        ("sample nsgan.fashion --out full/", "not empty"),
        ("sample nsgan.fashion -n 9999999 --out new.png", "Write a folder"),
        ("sample empty --out new.png", "no config.json"),
        ("train nsgan --data empty --out new", "no readable pictures"),
        ("train nsgan --data fashon --out new", "Did you mean 'fashion'"),
        ("train nsgan --data fashion:tset --out new", "Did you mean 'test'"),
        ("train nsgna --data fashion --out new", "Did you mean 'nsgan'"),
        ("train nsgan --data fashion --minuets 1 --out new", "Did you mean 'minutes'"),
        ("train nsgan --data fashion --lr --out new", "--lr needs a value"),
        ("evaluate nsgan.fashion --data empty", "no readable pictures"),
        ("evaluate nsgan.fashon --data fashion", "Did you mean 'nsgan.fashion'"),
        ("evaluate nsgan.fashion --data fashion --metrics fdi", "Unknown metric"),
        ("evaluate nsgan.fashion --data fashion --metrics is --backbone dinov2", "Unknown metric for dinov2"),
        ("evaluate nsgan.fashion --data fashion --backbone vgg", "Unknown backbone"),
        ("evaluate nsgan.fashion --data fashion --save", "by its path"),
        ("evaluate full --data fashion -n 5", "only 1"),
    ],
)
def test_a_mistake_gets_a_short_message_and_changes_nothing(command, message, tmp_path, monkeypatch, refused):
    monkeypatch.chdir(tmp_path)
    for name in ("empty", "full"):
        (tmp_path / name).mkdir()
    Image.new("L", (8, 8)).save(tmp_path / "full/mine.png")
    answer = refused(*command.split())
    assert message in answer
    assert len(answer) < 500
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["empty", "full", "mine.png"]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("main(['list']); main(['leaderboard'])", ["torch", "numpy"]),
        (
            "zoo.load('cgan.fashion').sample(2); main(['sample', 'cgan.fashion', '--out', sys.argv[1]])",
            ["lightning", "torchmetrics", "torchvision", "huggingface_hub", "torch._dynamo"],
        ),
    ],
)
def test_light_commands_import_no_heavy_library(code, unwanted, tmp_path):
    script = f"import sys, zoo; from zoo.cli import main; {code}; print([m for m in {unwanted} if m in sys.modules])"
    assert finish(start(sys.executable, "-c", script, tmp_path / "grid.png"))[0].splitlines()[-1] == "[]"
