"""Other tools' pickles. The sample files lie beside the checkout, and are not part of the project."""

import io
import os
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, write_npz

import zoo
from zoo.cli import main
from zoo.models.card import IMPORT_NOTICE
from zoo.models.importing import files, pickles
from zoo.models.importing.files import read_foreign
from zoo.models.importing.pickles import Bounded, Record, read_pickle
from zoo.models.importing.saved import Saved, Tensors
from zoo.pictures.tensors import to_pixels

pytestmark = pytest.mark.usefixtures("brief_copy_check")

DATA = ROOT.parent / "shared/data"
STYLED = ["stylegan2-ada-64", "stylegan2-ada-cond-32", "stylegan2-from-sg3-32", "stylegan3-r-64", "stylegan3-t-32"]
NO_TENSORS = {"_parameters": {}, "_buffers": {}}
every_file = pytest.mark.parametrize("name", [*STYLED, "r3gan-cond-32"])


def sample_file(name):
    if not (DATA / "checkpoints").is_dir():
        pytest.skip(f"needs the sample files in {DATA}")
    return DATA / f"checkpoints/{name}.pkl"


def expected(name):
    return {key: torch.tensor(value) for key, value in np.load(sample_file(name).with_suffix(".expected.npz")).items()}


def assert_close_at_scale(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * theirs.abs().max().item())


def text(word):
    """As a pickle holds it."""
    return pickle.SHORT_BINUNICODE + bytes([len(word)]) + word.encode()


def rewritten(name, path, old, new):
    content = sample_file(name).read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))
    return path


@every_file
def test_it_computes_what_the_original_networks_do(name):
    theirs, imported = expected(name), read_foreign(sample_file(name), with_discriminator=True)
    generator, z, labels = imported.generator, theirs["z"].float(), theirs.get("labels")
    assert_close_at_scale(generator(z, labels), theirs["images"])
    assert_close_at_scale(imported.discriminator(theirs["images"], labels), theirs["logits"])
    if name in STYLED:
        assert_close_at_scale(generator.mapping(z, labels), theirs["w"])
        assert_close_at_scale(generator.synthesis(generator.mapping(z, labels, 0.7)), theirs["images_psi07"])


@every_file
def test_original_seeds_give_the_original_pictures_before_and_after_conversion(name, tmp_path):
    theirs = expected(name)
    key, truncation = ("images_psi07", 0.7) if name in STYLED else ("images", 1)
    label = ["--label", str(theirs["labels"][2].item())] if "labels" in theirs else []
    assert main(["convert", str(sample_file(name)), "--out", str(tmp_path / "model")]) == 0
    for model in (sample_file(name), tmp_path / "model"):
        options = ["-n", "1", "--seed", "2", "--original-seeds", "--truncation", str(truncation), *label]
        assert main(["sample", str(model), *options, "--out", str(tmp_path / "x.npz")]) == 0
        assert np.abs(np.load(tmp_path / "x.npz")["images"] - 1.0 * to_pixels(theirs[key][2:3].clamp(-1, 1))).max() <= 1
    pictures = zoo.load(sample_file(name)).sample(4, 0, theirs.get("labels"), truncation, original_seeds=True)
    assert_close_at_scale(pictures, theirs[key].clamp(-1, 1))
    card = (tmp_path / "model/README.md").read_text()
    assert IMPORT_NOTICE in card
    assert "To train it again" not in card
    assert name not in card


@every_file
def test_it_fine_tunes_from_both_its_networks_and_is_scored(name, tmp_path, capsys, tiny_backbone):
    source = zoo.load(sample_file(name))
    data = tmp_path / "data.npz"
    np.savez(data, images=to_pixels(source.sample(10)), labels=np.arange(10))
    tuned = zoo.finetune(sample_file(name), data, out=tmp_path / "run", kimg=0.004, batch=4, lr=1e-6)
    assert "New: nothing" in capsys.readouterr().err
    torch.testing.assert_close(zoo.load(tuned).sample(2), source.sample(2), atol=0.02, rtol=0)
    assert IMPORT_NOTICE in (tuned / "README.md").read_text()
    assert zoo.evaluate(sample_file(name), data, n=10, metrics="fid")["fid"] == pytest.approx(0, abs=1e-3)


def test_the_licence_notice_outlasts_snapshots_and_other_sizes(tmp_path, capsys):
    data = write_npz(tmp_path / "gray.npz", 9)
    zoo.finetune(sample_file("stylegan2-ada-cond-32"), data, out=tmp_path / "a", kimg=0.004, batch=4, size="40x24")
    assert "generator.centres, " in capsys.readouterr().err
    again = zoo.finetune(tmp_path / "a/latest", data, out=tmp_path / "b", kimg=0.004)
    assert zoo.load(again).sample(1).shape == (1, 1, 24, 40)
    assert IMPORT_NOTICE in (again / "README.md").read_text()


@pytest.mark.slow
def test_it_moves_towards_daisies(tmp_path):
    source = sample_file("stylegan2-from-sg3-32")
    zipfile.ZipFile(DATA / "daisies.zip").extractall(tmp_path / "daisies")
    own_settings = {"augment": "ada", "feature_weight": 0}  # so that it learns from the file's discriminator alone
    tuned = zoo.finetune(source, tmp_path / "daisies", out=tmp_path / "run", kimg=4, batch=8, **own_settings)
    real = torch.from_numpy(zoo.data.PictureData(tmp_path / "daisies", size=32).pictures.images / 127.5 - 1)
    before, after = (zoo.load(model).sample(64).diff(dim=3).abs().mean() for model in (source, tuned))
    roughness = real.diff(dim=2).abs().mean()
    assert abs(after - roughness) < abs(before - roughness) / 2
    assert {path.suffix for path in tuned.iterdir()} == {".safetensors", ".json", ".yaml", ".md", ".png"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("stylegan3-t-32", "numpy._core.multiarray", "numpy.core.multiarray"), ("r3gan-cond-32", "float32", "bfloat16")],
)
def test_names_that_real_files_use(name, old, new, tmp_path):
    changed = rewritten(name, tmp_path / "Real.PKL", text(old), text(new))
    assert torch.equal(zoo.load(changed).sample(1), zoo.load(sample_file(name)).sample(1))


def test_a_file_without_a_discriminator_converts_but_does_not_fine_tune(tmp_path, bars, refused):
    stripped = rewritten("stylegan2-ada-64", tmp_path / "g.pkl", text("D"), text("other"))
    assert zoo.load(zoo.convert(stripped, tmp_path / "model")).sample(1).shape == (1, 3, 64, 64)
    assert "no discriminator" in refused("finetune", stripped, "--data", bars, "--out", tmp_path / "run")
    assert "not empty" in refused("convert", stripped, "--out", tmp_path / "model")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("stylegan2-ada-64", "lrelu", "swish", "'swish'"),
        ("stylegan2-ada-64", "noise_const", "extra", "which the original network has not"),
        ("stylegan2-ada-64", "affine", "other", "has no G_ema.synthesis.b4.conv1.affine"),
        ("stylegan3-r-64", "down_radial", "other", "no plain G_ema.synthesis.L0_36_32.down_radial"),
    ],
)
def test_a_changed_network_is_refused_by_name(name, old, new, message, tmp_path):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(rewritten(name, tmp_path / "fork.pkl", text(old), text(new)))


def test_other_filters_are_refused(monkeypatch):
    monkeypatch.setattr("zoo.networks.styles.filters._window", lambda length, _: np.ones(length))
    with pytest.raises(zoo.ZooError, match="up_filter is not the standard one"):
        zoo.load(sample_file("stylegan3-t-32"))


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_file_loads_or_is_refused_in_words(tmp_path_factory, data):
    content = bytearray(sample_file("stylegan2-from-sg3-32").read_bytes())
    for _ in range(8):
        content[data.draw(st.integers(len(content) // 2, len(content) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged.pkl"
    path.write_bytes(content[: data.draw(st.sampled_from([None, None, -1, 1000]))])
    try:
        assert zoo.load(path).spec.shape == (3, 32, 32)
    except zoo.ZooError as error:
        assert files.SUPPORTED in str(error)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_code_in_a_file_is_refused_by_name_and_never_run(protocol, tmp_path, refused):
    (tmp_path / "x.pkl").write_bytes(pickle.dumps({"G_ema": MakesAFolder(tmp_path / "ran")}, protocol))
    assert f"'{os.name}.mkdir'" in refused("convert", tmp_path / "x.pkl", "--out", tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["x.pkl"]


def pickled_tensor(tensor, protocol=4):
    file = Bounded(io.BytesIO(pickle.dumps(tensor, protocol)))
    return Tensors(file), read_pickle(file)


@given(st.sampled_from([torch.float16, torch.bfloat16, torch.float32]), st.integers(2, 5), st.integers(1, 40))
def test_tensors_are_read_in_any_precision_layout_and_protocol(dtype, protocol, rows):
    tensor = torch.arange(rows * 6.0).to(dtype).view(rows, 6).T[1:]
    reader, record = pickled_tensor(torch.nn.Parameter(tensor), protocol)
    assert torch.equal(reader.read(record), tensor.float())


def test_code_inside_a_tensors_bytes_is_never_run(tmp_path):
    reader, record = pickled_tensor(torch.ones(3))
    inner = io.BytesIO()
    torch.save(MakesAFolder(tmp_path / "ran"), inner, _use_new_zipfile_serialization=False)
    record.arguments = (Record("torch.storage._load_from_bytes", (inner.getvalue(),)), *record.arguments[1:])
    with pytest.raises(zoo.ZooError, match="more than plain values"):
        reader.read(record)
    assert not (tmp_path / "ran").exists()


def test_modules_that_share_their_children_are_refused_at_the_limit():
    def module(children):
        return Record("module", (), {"_modules": dict.fromkeys(map(str, range(1000)), children), **NO_TENSORS})

    wide, loop = module(module(None)), module(None)
    loop.state["_modules"] = {"self": loop}
    for record in (wide, loop):
        with pytest.raises(zoo.ZooError, match="20,000 modules and tensors, nested 16 deep"):
            list(Saved(record, Tensors(Bounded(io.BytesIO())), "G").descendants())


def test_declared_sizes_are_checked_before_they_are_allocated():
    reader, record = pickled_tensor(torch.ones(1).expand(2**20, 2**20))
    with pytest.raises(zoo.ZooError, match="more values than the file has room for"):
        reader.read(record)
    reader, record = pickled_tensor(torch.ones(70_000))
    content = reader.bytes_of(record.arguments[0].arguments[0])
    record.arguments[0].arguments = (content.replace(struct.pack("<i", 70_000), struct.pack("<i", 2**31 - 1), 1),)
    with pytest.raises(zoo.ZooError, match="more values than it holds"):
        reader.read(record)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x80\x03cdnnlib.tflib.network\nNetwork\n.", "TensorFlow.*legacy.py"),
        (b"\x80\x04" + pickle.BINBYTES8 + struct.pack("<Q", 1 << 50), "cut short"),
        (b"\x80\x04}K\x01" + pickle.TUPLE1 * 900 + b"Ns.", "neither text nor a small number"),
        (b"\x80\x04" + b"N" * 1001 + b".", "limit of 1,000 pickle instructions"),
        (b"\x80\x04N" + pickle.LONG_BINPUT + b"\xff\xff\xff\xff.", "no generator"),
        (b"\x80\x04N" + pickle.BINPERSID + b".", "instruction BINPERSID"),
        (b"<!DOCTYPE html>", "web page"),
        (b"", "not a pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_gets_a_message(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(pickles, "MAX_INSTRUCTIONS", 1000)
    (tmp_path / "x.pkl").write_bytes(content)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(tmp_path / "x.pkl")


def test_a_missing_file_is_not_looked_for_on_the_hub():
    with pytest.raises(zoo.ZooError, match="download the file first"):
        zoo.load(Path("models/ffhq.pkl"))
