"""What every method gets from the base, under a user's own Trainer."""

import lightning
import pytest
import torch
from support import FRAMES, SMALL_NETWORKS, as_clips, assert_same_tensors, fitting, plain_trainer
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader, TensorDataset

import zoo
from zoo.methods import NSGAN, WGANGP, Round
from zoo.methods.gradients import weights_of
from zoo.training.callbacks import Budget, Scoring

SPEC = zoo.Spec(channels=3, height=12, width=12, classes=("a", "b"))
every_method = pytest.mark.parametrize("name", zoo.methods.names())


def loader(method=NSGAN, scale=1.0, count=32):
    random = torch.Generator().manual_seed(0)
    pictures = scale * (2 * torch.rand(count, *SPEC.shape, generator=random) - 1)
    return DataLoader(
        TensorDataset(as_clips(pictures) if method.learns_clips else pictures, torch.arange(count) % 2), batch_size=8
    )


def seeded(kind, spec=SPEC, **settings):
    torch.manual_seed(0)
    spec = spec.model_copy(update={"frames": FRAMES if kind.learns_clips else None})
    return kind(spec, **fitting(kind, SMALL_NETWORKS) | settings)


@every_method
def test_trains_with_a_users_loader_and_callback_and_counts_batches(name):
    class Watch(lightning.Callback):
        def on_train_batch_end(self, trainer, *_):
            steps.append(trainer.global_step)

    steps, method = [], seeded(zoo.methods.get(name))
    before = {name: weight.clone() for name, weight in method.named_parameters()}
    trainer = plain_trainer(max_steps=10, log_every_n_steps=1, callbacks=[Watch()])
    trainer.fit(method, loader(method))
    assert steps == list(range(1, 11))
    assert method.clock.pictures == 80
    assert "loss/generator" in trainer.callback_metrics
    matrices = [(name, weight) for name, weight in method.named_parameters() if weight.ndim > 1]
    assert [name for name, weight in matrices if torch.equal(weight, before[name])] == []


@every_method
def test_only_a_step_with_checks_reads_a_value_back_from_the_device(name):
    class Watch(TorchFunctionMode, lightning.Callback):
        def __torch_function__(self, function, types, arguments=(), options=None):
            if function.__name__ in readers and not any(arguments[0] is counter for counter in counters()):
                waiting.add(method.clock.steps)
            return function(*arguments, **options or {})

        def on_train_batch_start(self, *_):
            self.__enter__()

        def on_train_batch_end(self, *_):
            self.__exit__(None, None, None)

    def counters():
        """An optimiser's count of its steps stays on the host."""
        return [state.get("step") for phase in method.phases for state in phase.optimiser.state.values()]

    readers = {"item", "tolist", "cpu", "numpy", "nonzero", "unique", "__bool__", "__float__", "__int__"}
    waiting, method = set(), seeded(zoo.methods.get(name))
    method.clock.steps = 46  # the lazy penalties are due at 48
    plain_trainer(max_steps=4, callbacks=[Watch()]).fit(method, loader(method))
    assert waiting == {50}


@every_method
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_every_trainable_tensor_gets_a_finite_gradient_under_bf16(name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    method = seeded(zoo.methods.get(name))
    plain_trainer(max_steps=7, precision="bf16-mixed", accelerator=device, devices=1).fit(method, loader(method))
    for weight in (weight for phase in method.phases for weight in weights_of(phase.optimiser)):
        assert weight.grad.isfinite().all()
        assert weight.ndim == 1 or weight.grad.abs().max() > 0


def test_each_loss_reaches_only_its_own_optimiser():
    class Recording(NSGAN):
        def generator_loss(self, game):
            loss = super().generator_loss(game)
            expected.extend(torch.autograd.grad(loss, list(self.generator.parameters()), retain_graph=True))
            return loss

        def discriminator_loss(self, game):
            loss = super().discriminator_loss(game)
            expected.extend(torch.autograd.grad(loss, list(self.discriminator.parameters()), retain_graph=True))
            return loss

    expected, method = [], seeded(Recording, r1_gamma=0)
    plain_trainer(max_steps=1).fit(method, loader())
    weights = [*method.discriminator.parameters(), *method.generator.parameters()]
    torch.testing.assert_close([weight.grad for weight in weights], expected)


def test_a_phase_runs_as_often_as_it_says_and_phases_share_one_generator_pass():
    method, passes = seeded(WGANGP, n_critic=3), []
    method.generator.register_forward_hook(lambda *_: passes.append(1))
    trainer = plain_trainer(max_steps=7)
    trainer.fit(method, loader())
    assert [next(iter(optimiser.state.values()))["step"] for optimiser in trainer.optimizers] == [7, 3]
    assert len(passes) == 7


def test_a_later_turn_sees_the_updated_critic():
    class Recording(WGANGP):
        def generator_loss(self, game):
            seen.extend([game.fake_logits, game.logits(game.fake), self.discriminator.judge.weight.clone()])
            return super().generator_loss(game)

    seen, method = [], seeded(Recording)
    plain_trainer(max_steps=1).fit(method, loader())
    assert torch.equal(seen[0], seen[1])
    assert torch.equal(seen[2], method.discriminator.judge.weight)


def test_accumulation_gives_the_gradients_of_the_whole_batch():
    class Fixed(NSGAN):
        def batch_type(self, method, real, labels):
            game = Round(method, real, labels)
            game.z = real.flatten(1)[:, :16].clone()
            self.generator.eval()
            return game

    whole, in_parts = seeded(Fixed), seeded(Fixed, accumulate=3)
    for method in (whole, in_parts):
        plain_trainer(max_steps=1).fit(method, loader())
    torch.testing.assert_close(*([weight.grad for weight in method.parameters()] for method in (whole, in_parts)))


def test_the_average_has_batch_statistics_of_its_own():
    method = seeded(NSGAN, average_share=1)
    plain_trainer(max_steps=40).fit(method, loader())
    z = torch.randn(4000, 16)
    torch.testing.assert_close(method.averaged()(z), method.averaged().train()(z), atol=0.1, rtol=0)
    assert not torch.equal(method.average.to_grid.weight, method.generator.to_grid.weight)


def test_the_rate_rises_then_falls_with_the_budget(bars):
    class Watch(lightning.Callback):
        def on_train_batch_end(self, trainer, *_):
            rates.append(trainer.optimizers[0].param_groups[0]["lr"])

    rates, data = [], zoo.data.PictureData(bars, batch_size=10)
    method = seeded(NSGAN, data.spec, lr=0.004, warmup_steps=1)
    plain_trainer(max_epochs=-1, callbacks=[Budget(kimg=0.08), Watch()]).fit(method, data)
    assert rates == pytest.approx([0.002, 0.004, 0.004, 0.004, 0.004, 0.003, 0.002, 0.001])


def test_scoring_changes_neither_the_weights_nor_the_keys(bars, tiny_backbone):
    plain, scored = seeded(NSGAN), seeded(NSGAN)
    plain_trainer(max_steps=8).fit(plain, loader())
    trainer = plain_trainer(max_steps=8, callbacks=[Scoring(bars, n=20, every_kimg=0.024)])
    trainer.fit(scored, loader())
    assert_same_tensors(plain.state_dict(), scored.state_dict())
    assert sum(tiny_backbone) == 90 + 3 * 20
    expected = zoo.evaluate(scored.averaged(), bars, n=20, metrics="fd-resnet18")["fd-resnet18"]
    assert trainer.callback_metrics["fd-resnet18"].item() == pytest.approx(expected)


def test_batches_in_the_wrong_range_or_shape_and_half_precision_are_refused():
    with pytest.raises(zoo.ZooError, match=r"within \[-1, 1\]"):
        plain_trainer(max_steps=1).fit(seeded(NSGAN), loader(scale=255))
    with pytest.raises(zoo.ZooError, match=r"span \[0, 1\]"):
        plain_trainer(max_steps=1).fit(seeded(NSGAN), DataLoader(torch.rand(4, *SPEC.shape).round()))
    with pytest.raises(zoo.ZooError, match=r"\(1, 8, 8\)"):
        plain_trainer(max_steps=1).fit(seeded(NSGAN, zoo.Spec(channels=1, height=8, width=8)), loader())
    with pytest.raises(zoo.ZooError, match="bf16-mixed"):
        plain_trainer(max_steps=1, precision="16-true").fit(seeded(NSGAN), loader())


@every_method
def test_it_loads_from_a_users_checkpoint(name, tmp_path):
    method, trainer = seeded(zoo.methods.get(name), lr=0.01), plain_trainer(max_steps=2)
    trainer.fit(method, loader(method))
    trainer.save_checkpoint(tmp_path / "mine.ckpt")
    loaded = type(method).load_from_checkpoint(tmp_path / "mine.ckpt", "cpu", weights_only=True)
    assert (loaded.settings, loaded.spec, loaded.clock) == (method.settings, method.spec, method.clock)
    assert_same_tensors(loaded.state_dict(), method.state_dict())
