"""The five denoising methods: each one's proof, and the samplers and options that they share."""

import json
import math
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import DENOISERS, TINY, fitting, plain_trainer, released_tensors, write_npz
from torch.utils.flop_counter import FlopCounterMode

import zoo
from zoo.cli import main
from zoo.lab import collapse
from zoo.lab.toys import on_points
from zoo.methods import DDPM, Consistency, Distillation, LatentDiffusion, Lesson
from zoo.methods.distillation import two_step_target
from zoo.models.card import record
from zoo.models.records import Copies, read_metrics
from zoo.networks.denoising.denoiser import Estimate
from zoo.networks.denoising.paths import PATHS, SIGMA_MAX, SIGMA_MIN, Level
from zoo.networks.denoising.samplers import SAMPLERS, ddim
from zoo.training.callbacks import Budget
from zoo.validation import read_yaml

SPEC = zoo.Spec(channels=1, height=16, width=16, classes=("a", "b", "c"))
SMALL = fitting("ddpm", TINY)


def fitted(method, points, batch=256):
    """`points` is (steps * batch, coordinates)."""
    trainer = plain_trainer(max_epochs=1, callbacks=[Budget(kimg=len(points) / 1000)])
    trainer.fit(method, iter(points[..., None, None].split(batch)))
    return method.averaged()


def shaken(method):
    """New networks start with some layers at zero, which would hide what these tests look for."""
    with torch.no_grad():
        for weight in method.parameters():
            weight.add_(0.05 * torch.randn_like(weight))
    return method


def gaussian_estimate(mean, deviation):
    def predict(x, level):
        rest = (x - level.signal * mean) / ((level.signal * deviation) ** 2 + level.noise**2)
        return Estimate(mean + level.signal * deviation**2 * rest, level.noise * rest)

    return predict


@pytest.fixture(scope="module")
def teacher(bars, tmp_path_factory):
    out = tmp_path_factory.mktemp("teacher")
    return zoo.train("ddpm", bars, out=out, kimg=8, conditional=True, **SMALL | {"width": 8, "batch": 16, "steps": 8})


def test_ddpm_learns_the_score_of_a_gaussian_mixture():
    torch.manual_seed(0)
    means, deviation = torch.tensor([[-0.4, 0.0], [0.4, 0.3], [0.0, -0.4]]), 0.12
    points = means[torch.randint(3, (256_000,))] + deviation * torch.randn(256_000, 2)
    denoiser = fitted(on_points("ddpm", 2, lr=1e-2), points).denoiser
    for t, tolerance in ((0.1, 0.2), (0.3, 0.07), (0.7, 0.03)):  # the less noise, the less it tells of the score
        level = denoiser.path.at(torch.tensor(t))
        x = level.mixed(points[:2000], torch.randn(2000, 2)).requires_grad_()
        variance = (level.signal * deviation) ** 2 + level.noise**2
        log_density = (-(x[:, None] - level.signal * means).square().sum(2) / (2 * variance)).logsumexp(1)
        (score,) = torch.autograd.grad(log_density.sum(), x)
        learnt = -denoiser(x[..., None, None], level).noise.flatten(1) / level.noise
        assert (learnt - score).norm() < tolerance * score.norm()


def test_flow_matching_learns_the_field_between_two_gaussians():
    torch.manual_seed(0)
    mean, deviation = torch.tensor([0.3, -0.2]), 0.1
    denoiser = fitted(on_points("flow-matching", 2), mean + deviation * torch.randn(128_000, 2)).denoiser
    for s in (0.1, 0.5, 0.9):  # the paper's time, from the noise to the data
        x = s * (mean + deviation * torch.randn(2000, 2)) + (1 - s) * torch.randn(2000, 2)
        field = mean + (s * deviation**2 - (1 - s)) / ((s * deviation) ** 2 + (1 - s) ** 2) * (x - s * mean)
        picture, noise = denoiser(x[..., None, None], denoiser.path.at(torch.tensor(1 - s)))
        assert ((picture - noise).flatten(1) - field).norm() < 0.05 * field.norm()


def test_a_consistency_model_is_the_identity_at_the_lowest_level_only():
    denoiser, x = shaken(Consistency(SPEC, width=4)).generator.denoiser, torch.randn(3, *SPEC.shape)
    assert torch.equal(denoiser(x, denoiser.path.at(torch.tensor(0.0))).picture, x)
    assert not torch.allclose(denoiser(x, Level(torch.tensor(1.0), torch.tensor(2 * SIGMA_MIN))).picture, x, atol=1e-5)
    assert [float(denoiser.path.at(torch.tensor(t)).noise) for t in (0.0, 1.0)] == pytest.approx([0.002, 80], rel=1e-3)


def test_its_levels_double_with_the_steps_and_are_drawn_log_normally():
    method, seen = Consistency(SPEC, width=4), []
    for method.clock.steps in range(0, 600_000, 1000):
        seen.append(method.intervals)
    assert list(dict.fromkeys(seen)) == [5, 10, 20, 40, 80, 160, 320, 640, 1280]
    assert (seen.index(10), seen.index(20), seen.index(1280)) == (2, 4, 256)
    lower, higher = method.neighbours(torch.linspace(0, 1, 10_001))
    assert (float(lower.min()), float(higher.max())) == pytest.approx((SIGMA_MIN, SIGMA_MAX), rel=1e-4)
    assert (lower < higher).all()
    assert lower.log()[[1587, 5000, 8413]].tolist() == pytest.approx([-3.1, -1.1, 0.9], abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ddpm", "flow-matching", "consistency"])
def test_samples_cover_the_ring(name):
    torch.manual_seed(0)
    modes, one_step = collapse.MIXTURES["ring"], {"steps": 1} if name == "consistency" else {}
    covered, good = collapse.coverage(collapse.samples(name, modes, 3000, one_step), modes)
    assert covered == 8
    assert good > 0.3  # points strewn over the square would have 0.02


@pytest.mark.parametrize("steps", [1, 4])
def test_one_step_to_the_distillation_target_lands_where_two_of_the_tutor_do(steps):
    torch.manual_seed(0)
    path, predict = PATHS["cosine"], gaussian_estimate(0.1, 0.1)
    tutor = lambda x, level, *_: predict(x, level)  # noqa: E731
    tutor.path = path
    lesson = Lesson(Distillation(SPEC, width=4), 0.1 * torch.randn(steps, *SPEC.shape), None)
    t = torch.arange(1, steps + 1).view(-1, 1, 1, 1) / steps
    here, between, there = (path.at(t - part / steps) for part in (0, 0.5, 1))
    x, target = here.mixed(lesson.clean, lesson.noise), two_step_target(tutor, lesson, t, 1 / steps)
    one_step = there.mixed(target, (x - here.signal * target) / here.noise)
    torch.testing.assert_close(one_step, ddim(predict, ddim(predict, x, here, between, None), between, there, None))


def test_at_four_steps_the_student_is_closer_than_its_teacher_to_the_teachers_best(teacher, bars, tmp_path):
    student = zoo.load(zoo.train("distillation", bars, out=tmp_path, teacher=teacher, kimg=6, batch=16))
    best, hasty = (zoo.load(teacher).sample(64, steps=steps) for steps in (32, 4))
    assert student.evaluations() == 4
    assert (student.sample(64) - best).norm() < 0.7 * (hasty - best).norm()
    assert read_metrics(tmp_path / "release").training.taught
    assert all(str(teacher.parent.parent) not in path.read_text("latin1") for path in (tmp_path / "release").iterdir())
    kept = released_tensors(tmp_path)["teacher.mix.weight"]
    assert torch.equal(kept, zoo.load(teacher).denoiser.mix.weight)


def test_a_teacher_must_fit_and_stay_the_same(teacher, finished_run, bars, tmp_path, refused):
    def distil(*options, method="distillation", model=teacher, data=bars):
        return refused(
            "train", method, "--teacher", model, "--data", data, "--out", tmp_path / "run", "--kimg=0.02", *options
        )

    assert "is a cgan model. Name a ddpm" in distil(model=finished_run)
    assert "learns from no teacher" in distil(method="nsgan")
    assert "networks of its teacher" in distil("--width", 12)
    assert "labels differ" in distil(data=write_npz(tmp_path / "colour.npz", 9, channels=3))
    assert "names no data" in refused("train", "distillation", "--teacher", teacher, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert "nothing to distil" in refused(
        "train", "distillation", "--data", bars, "--teacher-share=0", "--out", tmp_path / "run"
    )
    zoo.train("distillation", bars, out=tmp_path / "run", teacher=teacher, kimg=0.02)
    other = zoo.finetune(teacher, bars, out=tmp_path / "other", kimg=0.01)
    assert "the model that it starts from differs" in distil(model=other)


def test_a_teacher_that_was_tuned_to_unlabelled_pictures_is_distilled_on_them(teacher, tmp_path):
    data = write_npz(tmp_path / "plain.npz", 9, labelled=False)
    tuned = zoo.finetune(teacher, data, out=tmp_path / "a", kimg=0.02, steps=3, sampler="heun")
    assert zoo.load(tuned).evaluations() == 5
    assert zoo.load(zoo.train("distillation", data, out=tmp_path / "b", teacher=tuned, kimg=0.02)).classes == [
        "picture"
    ]


def test_what_descends_from_a_memorising_model_is_not_made_public(teacher, bars, tmp_path, hub):
    source = shutil.copytree(teacher, tmp_path / "source")
    record(source, copies=Copies(share=0.9, samples=256, training_pictures=3))
    student = zoo.train("distillation", bars, out=tmp_path / "a", teacher=source, kimg=0.02)
    for model in (student, zoo.finetune(student, bars, out=tmp_path / "b", kimg=0.02)):
        assert not read_metrics(model).copies.memorising
        assert "may still draw them" in (model / "README.md").read_text()
        with pytest.raises(zoo.ZooError, match="may still draw them"):
            zoo.push(model, "ada/model", public=True)


def test_fine_tuning_a_student_teaches_its_teacher_the_new_data_first(teacher, bars, tmp_path):
    student = zoo.train("distillation", bars, out=tmp_path / "a", teacher=teacher, kimg=0.02)
    tuned = zoo.finetune(student, bars, out=tmp_path / "b", kimg=0.2)
    assert float(read_yaml(tuned / "recipe.yaml")["teacher_share"]) > 0
    before, after = (released_tensors(run.parent)["teacher.mix.weight"] for run in (student, tuned))
    assert 0 < (after - before).norm() < 0.1 * before.norm()


def test_latent_diffusion_learns_to_rebuild_and_then_leaves_the_autoencoder_alone(bars, at_step):
    torch.manual_seed(0)
    data, noted = zoo.data.PictureData(bars, batch_size=10), {}
    method = LatentDiffusion(data.spec, width=4, autoencoder_width=8, d_width=4, autoencoder_share=0.8, lr=0.01)
    first = method.generator.denoiser.mix.weight.clone()
    at_step(160, lambda _: noted.update({key: value.clone() for key, value in method.state_dict().items()}))
    plain_trainer(max_epochs=-1, callbacks=[Budget(kimg=2)]).fit(method, data)
    changed = {key for key, value in method.state_dict().items() if not torch.equal(value, noted[key])}
    assert torch.equal(noted["generator.denoiser.mix.weight"], first)
    assert {key.split(".")[1] for key in changed if not key.startswith("average")} == {"denoiser"}
    lesson = method.batch_type(method, next(iter(data.train_dataloader()))[0], None)
    assert (lesson.rebuilt - lesson.real).norm() < 0.25 * (lesson.rebuilt - lesson.real.roll(1, 0)).norm()
    assert lesson.clean.square().mean().sqrt().item() == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("side", [28, 64])
def test_a_step_in_latents_costs_less_than_one_in_pixels(side):
    def operations(kind):
        method = kind(zoo.Spec(channels=3, height=side, width=side))
        with FlopCounterMode(display=False) as counter:
            method.loss(method.batch_type(method, torch.zeros(2, 3, side, side), None)).backward()
        return counter.get_total_flops()

    assert operations(LatentDiffusion) < 0.6 * operations(DDPM)


def test_stages_need_a_known_end_and_the_first_is_no_collapse(bars, tmp_path, capsys, monkeypatch):
    data = zoo.data.PictureData(bars)
    for limits in ({"max_epochs": -1}, {"max_epochs": 1000, "max_time": {"seconds": 1}}):
        with pytest.raises(zoo.ZooError, match="must know its end"):
            plain_trainer(**limits).fit(LatentDiffusion(data.spec), data)
    monkeypatch.setattr("zoo.training.guard.variety", lambda pictures: float(pictures.labels is not None))
    monkeypatch.setattr("zoo.training.guard.STEPS_TO_FIND_VARIETY", 0)
    zoo.train(
        "latent-diffusion",
        bars,
        out=tmp_path,
        kimg=0.08,
        checks=5,
        autoencoder_share=0.7,
        **fitting("latent-diffusion", TINY),
    )
    assert capsys.readouterr().err.count("collapsed") == 2


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("sampler", sorted(SAMPLERS.keys() - {"renoise"}))
def test_with_the_true_estimate_a_sampler_draws_the_true_law(sampler, path):
    torch.manual_seed(0)
    x = SAMPLERS[sampler].run(
        gaussian_estimate(0.3, 0.2), PATHS[path], 300, torch.randn(5000), lambda: torch.randn(5000)
    )
    assert (x.mean().item(), x.std().item()) == pytest.approx((0.3, 0.2), abs=0.01)


def test_renoising_keeps_the_law_of_a_true_consistency_model():
    def true_map(x, level):
        return Estimate(0.3 + 0.2 * (x - 0.3) / (0.2**2 + level.noise**2).sqrt(), None)

    torch.manual_seed(0)
    start = torch.randn(5000)
    x = SAMPLERS["renoise"].run(true_map, PATHS["exploding"], 3, start, lambda: torch.randn(5000))
    assert (x.mean().item(), x.std().item()) == pytest.approx((0.3, 0.2), abs=0.01)
    assert torch.corrcoef(torch.stack([x, start]))[0, 1] < 0.5


@pytest.mark.parametrize(("sampler", "order"), [("euler", 1), ("heun", 2)])
def test_the_error_falls_with_the_order_of_the_sampler(sampler, order):
    start, predict = torch.ones(1, dtype=torch.float64), gaussian_estimate(0.3, 0.5)
    coarse, fine = ((SAMPLERS[sampler].run(predict, PATHS["straight"], n, start, None) - 0.8).abs() for n in (32, 64))
    assert math.log2(coarse / fine) == pytest.approx(order, abs=0.2)


@given(
    name=st.sampled_from(DENOISERS),
    size=st.tuples(st.integers(8, 37), st.integers(8, 37)),
    channels=st.integers(1, 4),
    width=st.integers(1, 9),
    options=st.fixed_dictionaries(
        {"steps": st.integers(1, 3), "sampler": st.sampled_from(list(SAMPLERS)), "guidance": st.sampled_from([0, 1, 2])}
    ),
)
def test_any_model_draws_any_shape_with_any_sampler_in_the_evaluations_that_it_states(
    name, size, channels, width, options
):
    spec = zoo.Spec(channels=channels, height=size[0], width=size[1], classes=("a", "b"))
    generator, calls = zoo.methods.get(name)(spec, **fitting(name, {"width": width}), conditional=True).generator, []
    for network in generator.children():
        network.register_forward_hook(lambda *_: calls.append(1))
    pictures = generator.sample(3, **options)
    assert len(calls) == generator.evaluations(**options)
    assert pictures.shape == (3, channels, *size)
    assert pictures.abs().max() <= 1
    assert torch.equal(torch.cat(list(generator.stream(2, start=1, **options))), pictures[1:])


def test_labels_place_the_band_and_no_guidance_ignores_them(teacher):
    def agreement(guidance):
        labels = torch.arange(60) % 3
        rows = zoo.load(teacher).sample(60, labels=labels, guidance=guidance).mean((1, 3))
        return (rows[:, [2, 7, 13]].argmax(1) == labels).float().mean()

    assert agreement(0) < 0.55
    assert 0.9 < agreement(1) <= agreement(2)


def test_scores_keep_their_options_beside_one_protocol(teacher, bars, tmp_path, tiny_backbone, capsys):
    folder = zoo.finetune(teacher, bars, out=tmp_path, kimg=0.01)
    command = ["evaluate", str(folder), f"--data={bars}", "-n=20", "--metrics=fid", "--save", "--json"]
    assert main([*command, "--steps=3", "--sampler=Heun", "--guidance=2"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["options"], printed["evaluations"]) == ({"steps": 3, "sampler": "heun", "guidance": 2}, 10)
    assert zoo.evaluate(folder, bars, 20, "fid", save=True)["fid"] != printed["fid"]
    metrics = read_metrics(folder)
    assert [score.options["steps"] for score in metrics.scores] == [3, 8]
    assert {score.protocol for score in metrics.scores} == {zoo.models.records.Protocol(**printed["protocol"])}
    assert printed["protocol"] == zoo.evaluate("nsgan.fashion", bars, 20, "fid")["protocol"]
    assert (metrics.sampling.evaluations, metrics.sampling.seconds_per_picture > 0) == (8, True)
    assert "steps 3, sampler heun, guidance 2.0" in (folder / "README.md").read_text()


def test_mistaken_options_are_named(teacher, bars, tmp_path, refused):
    plain, out = zoo.train("ddpm", bars, out=tmp_path / "run", kimg=0.008, **SMALL), ["--out", tmp_path / "grid.png"]
    assert "Guidance needs labels" in refused("sample", plain, "--guidance", 2, *out)
    assert "'ddim'" in refused("sample", teacher, "--sampler", "dim", *out)
    assert "steps" in refused("sample", teacher, "--steps", 0, *out)
    assert "no option `steps`" in refused("sample", "nsgan.fashion", "--steps", 4, *out)
    assert "option of models" in refused("evaluate", bars, "--data", bars, "--steps", 4)
    assert not (tmp_path / "grid.png").exists()
