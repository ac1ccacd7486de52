"""The pretrained backbones, and agreement with torch-fidelity."""

import os
import pickle

import numpy as np
import pytest
import torch
import torch_fidelity
from support import bar_pictures

import zoo
from zoo.evaluation import pretrained
from zoo.evaluation.backbone import Backbone


@pytest.fixture(scope="module")
def inception_weights(fetched):
    return pretrained.inception_tensors(fetched(pretrained.inception_weights))


@pytest.fixture
def use_weights(tmp_path, monkeypatch):
    def use(weights):
        torch.save(weights, tmp_path / "inception.pth")
        monkeypatch.setenv("ZOO_INCEPTION_WEIGHTS", str(tmp_path / "inception.pth"))
        monkeypatch.setenv("ZOO_HOME", str(tmp_path))
        return tmp_path / "inception.pth"

    return use


class AsDataset(torch.utils.data.Dataset):
    def __init__(self, images):
        self.images = torch.tensor(images).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.images[index]


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["fashion:train[:240]", "cifar10:train[:240]"])
def test_all_five_scores_equal_torch_fidelitys(reference, inception_weights, use_weights, fetched):
    real = fetched(lambda: zoo.data.PictureData(reference).pictures.images)
    real, generated = real[:130], real[130:] // 8 * 8
    head = 0.2 * torch.randn(1008, 2048, generator=torch.Generator().manual_seed(0))
    path = use_weights(inception_weights | {"fc.weight": head, "fc.bias": torch.ones(1008)})
    theirs = torch_fidelity.calculate_metrics(
        input1=AsDataset(generated),
        input2=AsDataset(real),
        **dict.fromkeys(["fid", "isc", "kid", "prc", "save_cpu_ram"], True),
        **dict.fromkeys(["cuda", "cache", "verbose"], False),
        kid_subset_size=110,
        feature_extractor="inception-v3-compat",
        feature_extractor_weights_path=str(path),
    )
    keys = {
        "fid": "frechet_inception_distance",
        "is": "inception_score_mean",
        "kid": "kernel_inception_distance_mean",
        "precision": "precision",
        "recall": "recall",
    }
    ours = zoo.evaluate(generated, real)
    assert {name: ours[name] for name in keys} == pytest.approx({name: theirs[key] for name, key in keys.items()}, 1e-3)
    assert ours["is"] > 1.5
    assert 0 < ours["precision"] < 1


@pytest.mark.slow
def test_inception_is_known_by_its_features_and_not_by_its_file(inception_weights, use_weights):
    headless = inception_weights | {"fc.weight": torch.full([1008, 2048], torch.nan)}
    use_weights(headless)
    assert Backbone("inception").kinds(None) == ["fid", "kid", "precision", "recall"]
    with pytest.raises(zoo.ZooError, match="no classifier"):
        Backbone("inception").kinds(["is"])
    name = "Mixed_6b.branch1x1.conv.weight"
    use_weights(headless | {name: headless[name].flip(0)})
    with pytest.raises(zoo.ZooError, match="do not compute the features"):
        Backbone("inception")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "dinov2"])
def test_hub_backbones_tell_damaged_pictures_from_real_ones(name, fashion, fetched):
    fetched(Backbone, name)
    real, held_out = fashion.images[:60], fashion.images[60:120]
    noisy = (held_out + np.random.default_rng(0).normal(0, 60, held_out.shape)).clip(0, 255).astype(np.uint8)
    clean, damaged = (zoo.evaluate(images, real, metrics=f"fd-{name}")[f"fd-{name}"] for images in (held_out, noisy))
    assert 0 < clean < damaged / 1.5


def test_a_bad_backbone_fails_before_the_first_step_and_runs_no_code(use_weights, bars, tmp_path, refused):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    command = ["train", "nsgan", "--data", bars, "--score", "inception", "--out", tmp_path / "run"]
    path = use_weights({"fc.weight": Payload()})
    assert "plain Inception weights" in refused(*command)
    path.write_bytes(path.read_bytes()[:100])
    assert "plain Inception weights" in refused(*command)
    path.unlink()
    assert "does not exist" in refused(*command)
    assert list(tmp_path.iterdir()) == []


def test_only_the_published_inception_may_have_torchs_oldest_format(tmp_path, monkeypatch):
    torch.save({"fc.bias": torch.ones(2)}, path := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(pickle.UnpicklingError):
        pretrained.inception_tensors(path)
    monkeypatch.setattr(pretrained, "INCEPTION_SHA256", zoo.storage.sha256(path))
    assert pretrained.inception_tensors(path)["fc.bias"].tolist() == [1, 1]


def test_a_half_downloaded_inception_is_not_trusted(served, monkeypatch):
    folder, url = served
    (folder / "half.pth").write_bytes(b"half")
    monkeypatch.delenv("ZOO_INCEPTION_WEIGHTS", raising=False)
    monkeypatch.setattr(pretrained, "URL_INCEPTION_V3", url + "half.pth")
    with pytest.raises(zoo.ZooError, match=r"wrong checksum.*ZOO_INCEPTION_WEIGHTS"):
        zoo.evaluate(bar_pictures(4)[0], bar_pictures(4)[0])
    assert list((zoo.storage.home() / "backbones").iterdir()) == []
