"""What only some generators do, in Python and as commands."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from support import TINY, bar_pictures

import zoo
from zoo.cli import main
from zoo.pictures.tensors import to_pixels

IMAGES = bar_pictures(90)[0]
PICTURES = torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 127.5 - 1


@pytest.fixture(scope="module")
def models(bars, tmp_path_factory):
    names = ("acgan", "infogan", "bigan", "lapgan")
    return {name: zoo.train(name, bars, out=tmp_path_factory.mktemp(name), kimg=0.08, **TINY) for name in names}


@pytest.fixture
def drawn(tmp_path):
    """Run a command that writes a grid, and return its cells as (rows, columns, 16, 16)."""

    def run(*arguments):
        assert main([*map(str, arguments), "--out", str(tmp_path / "grid.png")]) == 0
        sheet = np.pad(np.asarray(Image.open(tmp_path / "grid.png")), (0, 2))
        return sheet.reshape(-1, 18, sheet.shape[1] // 18, 18).swapaxes(1, 2)[..., :16, :16]

    return run


def gray(pictures):
    return to_pixels(pictures)[..., 0]


def test_classify_names_each_file_and_takes_colour(models, tmp_path, capsys):
    for index in range(3):
        Image.fromarray(IMAGES[index] * np.uint8([1, 1, 1]) + np.uint8([0, 0, 1])).save(tmp_path / f"{index}.png")
    assert main(["classify", str(models["acgan"]), "--data", str(tmp_path), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    best = zoo.load(models["acgan"]).classify(PICTURES[:3]).max(1)
    assert [(row["picture"], row["class"]) for row in rows] == [
        (f"{i}.png", str(best.indices[i].item())) for i in range(3)
    ]
    assert [row["probability"] for row in rows] == pytest.approx(best.values.tolist(), abs=1e-4)


def test_chosen_codes_replace_only_themselves(models, drawn):
    generator = zoo.load(models["infogan"])
    free, fixed = generator.sample(60), generator.sample(60, category=3)
    assert 1 < (free == fixed).flatten(1).all(1).sum() < 20  # those whose category was 3 anyway
    chosen = generator.sample(4, category=3, codes=[-1.5, 0])
    assert np.array_equal(
        drawn("sample", models["infogan"], "-n", 4, "--category", 3, "--codes=-1.5,0")[0], gray(chosen[:2])
    )
    sweep = drawn("sweep", models["infogan"], "--steps", 5)
    assert sweep.shape[:2] == (10, 5)
    assert np.array_equal(sweep[3, 0], gray(chosen)[0])
    assert not np.array_equal(sweep[3, 0], sweep[3, 4])


def test_encode_and_reconstruct(models, bars, tmp_path, drawn):
    generator = zoo.load(models["bigan"])
    assert main(["encode", str(models["bigan"]), "--data", str(bars), "--out", str(tmp_path / "codes.npz")]) == 0
    codes = np.load(tmp_path / "codes.npz")
    torch.testing.assert_close(torch.from_numpy(codes["z"]), generator.encode(PICTURES))
    torch.testing.assert_close(torch.from_numpy(codes["features"]), generator.features(PICTURES))
    originals, rebuilt = drawn("reconstruct", models["bigan"], "--data", f"{bars}[:3]")
    assert np.array_equal(originals, IMAGES[:3, ..., 0])
    assert np.array_equal(rebuilt, gray(generator(generator.encode(PICTURES[:3]))))


def test_levels_end_in_the_samples_and_refining_continues_from_any(models, drawn, tmp_path):
    generator = zoo.load(models["lapgan"])
    levels = generator.train().levels(3, seed=5)
    assert [level.shape[2] for level in levels] == [4, 8, 16]
    torch.testing.assert_close(levels[-1], generator.sample(3, seed=5))
    torch.testing.assert_close(generator.refine(levels[0], seed=5), levels[-1])
    assert np.array_equal(drawn("levels", models["lapgan"], "-n", 3, "--seed", 5)[2], gray(levels[-1]))
    Image.fromarray(IMAGES[0, ::2, ::2, 0]).save(tmp_path / "small.png")
    refined = drawn("refine", models["lapgan"], "--data", tmp_path / "small.png")[1]
    assert np.array_equal(refined, gray(generator.refine(PICTURES[:1, :, ::2, ::2])))


@pytest.mark.parametrize(
    ("name", "command", "message"),
    [
        ("bigan", "sweep", "trained with infogan"),
        ("bigan", "sample --category 1", "no option `category`"),
        ("infogan", "sample --category 10", "from 0 to 9"),
        ("infogan", "sample --codes 1", "one value for each"),
        ("infogan", "sample --codes a,b", "valid number"),
        ("infogan", "sweep --code 2", "one of the 2 continuous codes"),
        ("lapgan", "levels -n 0", "at least 1"),
    ],
)
def test_mistakes_name_their_cause(models, refused, tmp_path, name, command, message):
    verb, *options = command.split()
    assert message in refused(verb, models[name], *options, "--out", tmp_path / "grid.png")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "pictures", [PICTURES * 255, PICTURES.byte(), PICTURES[..., :8], IMAGES, (PICTURES - PICTURES.min()) / 2]
)
def test_pictures_in_a_wrong_range_or_size_are_refused(models, pictures):
    with pytest.raises(zoo.ZooError, match=r"within \[-1, 1\]"):
        zoo.load(models["acgan"]).classify(pictures)
