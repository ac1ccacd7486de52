"""Clips as data, and MoCoGAN."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import TINY, data_for, put, read

import zoo
from zoo.cli import main
from zoo.evaluation.copying import check_copies
from zoo.pictures import decoding
from zoo.pictures.clips import recut
from zoo.pictures.collection import Pictures
from zoo.pictures.moving import bouncing
from zoo.pictures.saving import save_animation
from zoo.pictures.sources import Source
from zoo.pictures.tensors import to_pixels


def noise_clips(count, frames, side=8):
    return np.random.default_rng(0).integers(0, 256, (count, frames, side, side, 1), dtype=np.uint8)


@pytest.fixture(scope="module")
def video_model(bars, tmp_path_factory):
    return zoo.train("mocogan", data_for("mocogan", bars), out=tmp_path_factory.mktemp("video"), kimg=0.16, **TINY)


@pytest.mark.parametrize("form", ["npz", "gif", "png", "webp", "frames"])
def test_every_form_gives_the_same_clips(form, tmp_path):
    clips = noise_clips(3, 12)
    clips[:, 4:7] = clips[:, 4:5]  # encoders store these as one frame
    data = tmp_path / ("clips.npz" if form == "npz" else "clips")
    np.savez(tmp_path / "clips.npz", images=clips)
    for name, clip in zip(("take1", "take2", "take10"), clips, strict=True):
        first, *rest = images = [Image.fromarray(frame[..., 0]) for frame in clip]
        if form == "frames":
            for number, image in enumerate(images):
                put(data / name / f"frame{number}.png", image)
        elif form != "npz":
            put(data / f"{name}.{form}", first, save_all=True, append_images=rest, duration=40, lossless=True)
    np.testing.assert_array_equal(read(data, frames="auto").images, clips)
    np.testing.assert_array_equal(read(data, frames=5).images, clips[:, :10].reshape(6, 5, 8, 8, 1))
    assert read(f"{data}[1:]", frames="auto", size="16x12").images.shape == (2, 12, 12, 16, 1)


@given(runs=st.lists(st.integers(1, 4), min_size=2, max_size=6))
def test_a_saved_gif_keeps_its_repeated_frames(runs, tmp_path_factory):
    runs = runs + [1] * len(runs)
    clip, folder = noise_clips(1, len(runs))[0].repeat(runs, 0), tmp_path_factory.mktemp("gif")
    save_animation(clip, folder / "clip.gif")
    np.testing.assert_array_equal(read(folder, frames=len(clip)).images[0], clip)


@pytest.mark.parametrize(
    "durations", [[40] * 15 + [3000], [2000] + [40] * 15, [100] * 15 + [20], [30, 40] * 8, [0] * 16]
)
def test_pauses_and_odd_timings_leave_the_frames_as_they_are(durations, tmp_path):
    first, *rest = (Image.fromarray(frame[..., 0]) for frame in noise_clips(1, 16)[0])
    put(tmp_path / "a.gif", first, save_all=True, append_images=rest, duration=durations)
    np.testing.assert_array_equal(read(tmp_path, frames="auto").images, noise_clips(1, 16))


def test_a_preview_among_frames_and_a_poster_before_them_are_not_the_video(tmp_path):
    frames = [Image.fromarray(frame[..., 0]) for frame in noise_clips(1, 6)[0]]
    for number, frame in enumerate(frames):
        put(tmp_path / f"a/{number}.png", frame)
    put(tmp_path / "a/preview.gif", frames[0], save_all=True, append_images=frames[1:2])
    put(tmp_path / "b/moving.png", frames[3], save_all=True, append_images=frames, default_image=True, duration=50)
    np.testing.assert_array_equal(read(tmp_path, frames="auto").images, noise_clips(1, 6).repeat(2, 0))


def test_short_still_and_broken_videos_are_left_out_and_listed(tmp_path, capsys, monkeypatch):
    for name, frames in {"a": 40, "b": 20, "c": 17, "short": 5, "still": 1, "endless": 51}.items():
        save_animation(noise_clips(1, frames)[0], tmp_path / f"{name}.gif")
    (tmp_path / "broken.gif").write_bytes((tmp_path / "a.gif").read_bytes()[:300])
    monkeypatch.setattr(decoding, "MAX_FILE_FRAMES", 50)
    assert main(["data", str(tmp_path), "--frames=auto", "--json", f"--out={tmp_path}/.seen.gif"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["pictures"], facts["frames"], Image.open(tmp_path / ".seen.gif").n_frames) == (4, 16, 16)
    reasons = {each["file"]: each["reason"] for each in facts["left_out"]}
    assert list(reasons) == ["broken.gif", "endless.gif", "short.gif", "still.gif"]
    assert "limit of 50 frames" in reasons["endless.gif"]
    assert len(read(tmp_path)) >= 6  # without frames, each is its first picture


def test_pictures_and_clips_are_not_mistaken_for_each_other(bars, video_model, tmp_path, refused):
    clips, out = data_for("mocogan", bars), ["--out", tmp_path / "run"]
    assert "holds single pictures" in refused("train", "mocogan", "--data", bars, *out)
    assert "holds clips" in refused("train", "auto", "--data", clips, *out)
    assert "Leave out frames" in refused("train", "ddpm", "--data", bars, "--frames", 4, *out)
    assert "have 3 frames, not 4" in refused("train", "mocogan", "--data", clips, "--frames", 4, *out)
    assert "from 2 to 1024" in refused("data", clips, "--frames", 1)
    assert "End it in .png" in refused("sample", "nsgan.fashion", "--out", tmp_path / "grid.gif")
    assert "pixels wide" in refused("sample", video_model, "--frames", 1000, "--out", tmp_path / "grid.png")
    assert list(tmp_path.iterdir()) == []


def test_bouncing_pictures_stay_whole_and_move_smoothly():
    sprites = np.zeros((50, 28, 28, 1), np.uint8)
    sprites[:, 2:26, 2:26] = np.arange(1, 51)[:, None, None, None]
    clips = bouncing(Pictures(sprites), seed=0).images[..., 0]
    assert (clips.sum((2, 3)) == 18 * 18 * np.arange(1, 51)[:, None]).all()
    corners = np.stack([clips.any(axis).argmax(2) for axis in (2, 3)], 2)
    assert (corners.min(), corners.max(), np.abs(np.diff(corners, axis=1)).max()) == (0, 14, 2)
    assert np.ptp(corners, axis=1).min() >= 3


@pytest.mark.slow
def test_moving_mnist_is_what_the_bundled_model_was_scored_against(fetched):
    clips = fetched(Source.parse("moving-mnist:test").read)
    protocol = (
        zoo.models.records.read_metrics(zoo.models.catalogue.bundled_models()["mocogan.moving-mnist"])
        .scores[0]
        .protocol
    )
    assert clips.images.shape == (10_000, 16, 32, 32, 1)
    assert clips.stills().pixel_digest == protocol.reference_sha256


def test_a_clip_depends_on_the_seed_and_its_place_and_goes_on_from_the_shorter_one(video_model):
    generator = zoo.load(video_model)
    clips = generator.sample(70, seed=2)
    assert torch.equal(generator.sample(3, seed=2), clips[:3])
    torch.testing.assert_close(generator.sample(70, seed=2, frames=40)[:, :3], clips)
    for part in ("content", "motion"):
        held = generator.sample(70, seed=2, hold=part)
        torch.testing.assert_close(held[0], clips[0])
        assert torch.equal(torch.cat(list(generator.stream(2, seed=2, start=68, hold=part))), held[68:])
    z = torch.randn(2, generator.z_dim, requires_grad=True)
    generator(z).sum().backward()
    assert z.grad.abs().min() > 0


def centred(clips):
    """The frames (N, T, H, W) moved to their centres of mass, and those centres."""
    ink, places = (clips[:, :, 0] + 1) / 2, torch.arange(32.0)
    centres = torch.stack([ink.sum(3) @ places, ink.sum(2) @ places], 2) / ink.sum((2, 3))[..., None]
    shifts = (16 - centres).round().long().flatten(0, 1).tolist()
    moved = [frame.roll(shift, (0, 1)) for frame, shift in zip(ink.flatten(0, 1), shifts, strict=True)]
    return torch.nn.functional.avg_pool2d(torch.stack(moved), 3, 1, 1).view(ink.shape), centres


def test_digits_keep_their_shape_while_they_move_for_four_times_as_long_as_in_training():
    shapes, centres = centred(zoo.load("mocogan.moving-mnist").sample(50, frames=64))
    for frame in (15, 63):
        own = torch.cdist(shapes[:, frame].flatten(1), shapes[:, 0].flatten(1)).argmin(1) == torch.arange(50)
        assert own.float().mean() >= 0.9
    speeds = centres.diff(dim=1).norm(dim=2)
    assert 1 < speeds[:, :15].mean() < 2.5
    assert speeds[:, -15:].mean().item() == pytest.approx(speeds[:, :15].mean().item(), rel=0.25)


def test_content_or_motion_can_be_held():
    generator = zoo.load("mocogan.moving-mnist")
    free, content, motion = (
        [part.std(0).mean() for part in centred(generator.sample(30, hold=hold))]
        for hold in (None, "content", "motion")
    )
    assert content[0] < 0.6 * free[0] and content[1] > 0.8 * free[1]
    assert motion[0] > 0.8 * free[0] and motion[1] < 0.3 * free[1]


def test_saved_clips_are_the_samples_and_get_their_per_frame_score(video_model, bars, tmp_path, tiny_backbone):
    for out in ("clips.npz", "clips/", "grid.gif", "strips.png"):
        assert main(["sample", str(video_model), "-n=20", f"--out={tmp_path}/{out}"]) == 0
    clips = zoo.load(video_model).sample(20)
    for saved in ("clips.npz", "clips"):
        np.testing.assert_array_equal(read(tmp_path / saved, frames="auto").images, to_pixels(clips))
    assert (Image.open(tmp_path / "grid.gif").n_frames, Image.open(tmp_path / "strips.png").size) == (3, (52, 358))
    reference = data_for("mocogan", bars)
    scores = [zoo.evaluate(each, reference, 20, "frame-fid") for each in (video_model, tmp_path / "clips", clips)]
    assert "fid" not in scores[0]
    assert [score["frame-fid"] for score in scores] == pytest.approx([scores[0]["frame-fid"]] * 3)
    assert zoo.evaluate(video_model, tmp_path / "clips", 20, "fid")["frame-fid"] == pytest.approx(0, abs=1e-3)
    save_animation(np.concatenate(to_pixels(clips)), tmp_path / "long/all.gif")
    assert zoo.evaluate(tmp_path / "long", reference, 2, "fid")["protocol"]["samples"] == 2
    assert "samples.gif" in (video_model / "README.md").read_text()


def test_the_copy_check_finds_replayed_frames_though_their_own_clip_holds_the_likes_of_them():
    random = np.random.default_rng(0)
    scenes = random.integers(40, 200, (60, 1, 8, 8, 1)).repeat(2, 2).repeat(2, 3)
    clips = (scenes + random.integers(0, 30, (60, 8, 16, 16, 1))).astype(np.uint8)
    replayed = (clips[:40, ::-1] + random.integers(-12, 13, clips[:40].shape)).astype(np.uint8)
    assert zoo.copies(replayed, clips[:40])["share"] > 0.8
    assert check_copies(Pictures(replayed), recut(Pictures(clips[:40]), 2)).copies.share > 0.8
    assert zoo.copies(clips[40:], clips[:40])["share"] == 0
