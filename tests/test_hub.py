"""The real Hub client against a Hub on loopback."""

import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import HfApi, constants
from support import ROOT, TINY, finish, start
from test_importing import sample_file

import zoo
from zoo import storage
from zoo.cli import main
from zoo.models.catalogue import bundled_models
from zoo.models.hub import pinned_file
from zoo.models.records import ANIMATION, ILLUSTRATION, RELEASE_FILES


def files(hub):
    return hub.repos["ada/bars"].commits[-1].files


def same_pictures(first, second):
    return torch.equal(zoo.load(first).sample(2), zoo.load(second).sample(2))


def test_a_push_is_private_one_commit_and_only_the_release(hub, model, capsys):
    (model / "holiday.png").write_bytes(b"private")
    assert main(["push", str(model), "ada/bars"]) == 0
    repo = hub.repos["ada/bars"]
    assert repo.private
    assert len(repo.commits) == 2  # the Hub makes the first
    assert capsys.readouterr().out == f"ada/bars@{repo.commits[-1].sha}\n"
    assert set(files(hub)) == {".gitattributes", *RELEASE_FILES} - {ILLUSTRATION, ANIMATION}
    assert b'zoo.load("ada/bars")' in files(hub)["README.md"]
    assert same_pictures("ada/bars", model)


def test_another_tools_file_is_pushed_as_a_model_that_keeps_its_licence(hub, bars, tmp_path):
    file = sample_file("stylegan2-ada-cond-32")
    zoo.push(file, "ada/bars")
    assert set(files(hub)) == {".gitattributes", *RELEASE_FILES} - {ANIMATION}
    assert same_pictures("ada/bars", file)
    tuned = zoo.finetune("ada/bars", bars, out=tmp_path / "run", kimg=0.004, batch=4)
    assert "keep their own licence" in (tuned / "README.md").read_text()


@pytest.mark.slow
def test_make_publish_pushes_every_card_in_private(hub, tmp_path):
    account = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_XET": "1"}
    make = "make", "-C", ROOT, "--assume-old=install", f"BIN={Path(sys.executable).parent}", "publish"
    assert "NAMESPACE=" in finish(start(*make, **account), status=2)[1]
    finish(start(*make, "NAMESPACE=ada", **account))
    assert {name: repo.private for name, repo in hub.repos.items()} == {
        f"ada/{name}": True for name in bundled_models()
    }
    assert same_pictures("ada/cgan.fashion", "cgan.fashion")


def test_revisions_bring_back_their_own_weights(hub, finished_run):
    first = zoo.push(finished_run, "bars")
    HfApi().create_tag("ada/bars", tag="v1")
    zoo.push("nsgan.fashion", "ada/bars")
    assert same_pictures(first, finished_run)
    assert same_pictures("ada/bars@v1", finished_run)
    assert same_pictures("ada/bars", "nsgan.fashion")
    assert b"# nsgan on fashion" in files(hub)["README.md"]


def test_the_discriminator_is_downloaded_only_to_fine_tune(hub, model, bars, tmp_path):
    def downloads():
        return {path.rpartition("/")[2] for verb, path in hub.requests if verb == "GET" and "/resolve/" in path}

    zoo.push(model, "ada/bars")
    zoo.load("ada/bars")
    assert downloads() == {"config.json", "model.safetensors"}
    zoo.finetune("ada/bars", bars, out=tmp_path / "run", kimg=0.008, **TINY)
    assert "finetune.safetensors" in downloads()


def test_an_old_discriminator_does_not_outlive_its_generator(hub, model):
    zoo.push(model, "ada/bars")
    (model / "finetune.safetensors").unlink()
    zoo.push(model, "ada/bars")
    assert "finetune.safetensors" not in files(hub)


def test_public_only_when_asked(hub, model, monkeypatch, refused):
    zoo.push(model, "ada/bars", public=True)
    assert "is public, so nothing was pushed" in refused("push", "nsgan.fashion", "ada/bars")
    monkeypatch.delenv("HF_TOKEN")
    assert same_pictures("ada/bars", model)


def test_a_card_edited_on_the_hub_is_kept(hub, model):
    zoo.push(model, "ada/bars")
    edited = files(hub)["README.md"].replace(b"## Limits", b"## My limits")
    HfApi().upload_file(path_or_fileobj=edited, path_in_repo="README.md", repo_id="ada/bars")
    zoo.push("nsgan.fashion", "ada/bars")
    assert files(hub)["README.md"] == edited
    assert same_pictures("ada/bars", "nsgan.fashion")
    zoo.push("nsgan.fashion", "ada/bars", replace_card=True)
    assert b"# nsgan on fashion" in files(hub)["README.md"]


def test_a_card_edited_at_home_is_pushed_and_then_kept(hub, model):
    (model / "README.md").write_text((model / "README.md").read_text().replace("## Limits", "## My limits"))
    zoo.push(model, "ada/bars")
    zoo.push("nsgan.fashion", "ada/bars")
    assert b"## My limits" in files(hub)["README.md"]


def test_a_damaged_model_is_not_pushed(hub, model, refused):
    (model / "model.safetensors").write_bytes(b"")
    assert "truncated" in refused("push", model, "ada/bars")
    assert hub.requests == []


def test_each_failure_to_load_has_its_own_message(hub, model, tmp_path, monkeypatch, refused):
    def loading(name):
        return refused("sample", name, "--out", tmp_path / "grid.png")

    zoo.push(model, "ada/bars")
    HfApi().create_repo("ada/empty")
    assert "not found" in loading("ada/typo")
    assert "no such revision" in loading("ada/bars@v9")
    assert "not a zoo model" in loading("ada/empty")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "did not accept your token" in loading("ada/bars")
    monkeypatch.delenv("HF_TOKEN")
    assert "is private" in loading("ada/bars")
    hub.rate_limited = True
    assert "rate-limiting" in loading("ada/bars")
    hub.stop()
    assert "offline" in loading("ada/bars")
    assert "offline" in loading("ada/bars@" + "0" * 40)


def test_each_failure_to_push_has_its_own_message(hub, model, monkeypatch, refused):
    assert "refuses you" in refused("push", model, "bob/bars")
    assert "not a Hub name" in refused("push", model, "ada/my bars")
    hub.rate_limited = True
    assert "rate-limiting" in refused("push", model, "ada/bars")
    hub.stop()
    assert "offline" in refused("push", model, "ada/bars")
    monkeypatch.delenv("HF_TOKEN")
    assert "not logged in" in refused("push", model, "ada/bars")


@pytest.mark.parametrize("outage", ["down", "rate-limited", "offline mode"])
def test_a_cached_model_loads_without_the_hub(hub, model, monkeypatch, outage):
    names = [zoo.push(model, "ada/bars"), "ada/bars"]
    for name in names:
        zoo.load(name)
    if outage == "down":
        hub.stop()
    hub.rate_limited = outage == "rate-limited"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", outage == "offline mode")
    assert all(same_pictures(name, model) for name in names)


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, monkeypatch, refused):
    (tmp_path / "runs").mkdir()
    monkeypatch.chdir(tmp_path)
    assert "does not exist" in refused("sample", "runs/typo", "--out", "grid.png")
    assert hub.requests == []


def test_a_half_downloaded_backbone_is_fetched_again_and_a_wrong_one_refused(hub, model):
    commit, whole = zoo.push(model, "ada/bars").partition("@")[2], storage.sha256(model / "model.safetensors")
    pinned_file("ada/bars", commit, "model.safetensors", whole).write_bytes(b"half")
    assert storage.sha256(pinned_file("ada/bars", commit, "model.safetensors", whole)) == whole
    with pytest.raises(zoo.ZooError, match="wrong checksum"):
        pinned_file("ada/bars", commit, "model.safetensors", "0" * 64)


def test_a_repository_that_holds_something_else_is_left_alone(hub, model, refused):
    HfApi().create_repo("ada/bars", private=True)
    HfApi().upload_file(path_or_fileobj=b'{"model_type": "bert"}', path_in_repo="config.json", repo_id="ada/bars")
    assert "other than a zoo model" in refused("push", model, "ada/bars", "--public")
    assert (hub.repos["ada/bars"].private, len(hub.repos["ada/bars"].commits)) == (True, 2)
