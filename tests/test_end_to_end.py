"""The ways to use a learned representation: frozen, fine-tuned, trained jointly, and in GAIL."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import tt_obs
from tests import toy
from tt_obs import Schedule
from tt_obs.evaluation.analysis import frames_for

QUICK = {"trunk": "small", "schedule": Schedule(150, 32, 5e-3)}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    return toy.record(tmp_path_factory.mktemp("toy"), episodes=20, noise=0.2)


@pytest.fixture(scope="module")
def learned(shown):
    return tt_obs.learn_representation(shown, "vae", trunk="small", schedule=Schedule(40, 32))


def folder(demos):
    return demos[0].path.parent


@pytest.mark.parametrize("way", ["plain", "augmented", "pretrained", "joint"])
def test_a_clone_on_pixels_plays(way, shown, learned, tmp_path):
    options = {
        "plain": {"augmentation": ()},
        "augmented": {},
        "pretrained": {"pretrained": learned, "augmentation": ()},
        "joint": {"joint": "inverse-dynamics", "joint_batch_size": 8, "augmentation": ()},
    }[way]
    tt_obs.clone_end_to_end(shown, stack_size=2, **QUICK, **options).save(tmp_path / "agent")
    assert tt_obs.play(tmp_path / "agent", 5, expert=toy.expert()).normalized > 0.5


@pytest.mark.parametrize(("actions", "looks"), [("continuous", "first"), ("multi-binary", "dict")])
def test_the_policy_in_the_wrapper_acts_as_the_agent_does(actions, looks, tmp_path, torch_device):
    demos = toy.record(tmp_path, actions, looks, episodes=10)
    agent = tt_obs.clone_end_to_end(demos, augmentation=(), device=torch_device, **QUICK)
    assert tt_obs.action_accuracy(agent, demos) > 0.8 or actions == "continuous"
    wrapped, raw = agent.wrap(), agent.wrap().env
    seen, frame = wrapped.reset(seed=0)[0], raw.reset(seed=0)[0]
    agent.reset()
    for _ in range(8):
        action = agent.act(frame)
        np.testing.assert_allclose(agent.policy.predict(seen, deterministic=True)[0], action, 1e-4)
        seen, frame = wrapped.step(action)[0], raw.step(action)[0]
    assert np.abs(demos[0].actions[0] - _first_action(agent, demos)).max() < 1


def _first_action(agent, demos):
    agent.reset()
    return agent.act(next(demos.observations(0)))


def test_fine_tuning_starts_from_a_copy_and_joint_training_changes_the_trunk(shown, learned):
    def head(*arguments, **options):
        schedule = Schedule(3, learning_rate=1e-4)
        agent = tt_obs.clone_end_to_end(shown, *arguments, schedule=schedule, **options)
        return agent.weights["trunk.head.weight"]

    start = learned.trunk.head.weight.numpy().copy()
    alone = head(learned)
    assert 0 < np.abs(alone - start).max() < 1e-3 < np.abs(head(trunk="small") - start).max()
    assert not np.array_equal(head(learned, joint="vae"), alone)
    np.testing.assert_array_equal(learned.trunk.head.weight, start)


def test_an_encoder_of_stacks_is_for_fine_tuning(shown):
    options = {"trunk": "small", "schedule": Schedule(1)}
    encoder = tt_obs.learn_representation(shown, "ceb", stack_size=3, **options)
    stack = frames_for(encoder, shown[0], np.array([1]))[0]
    np.testing.assert_array_equal(stack, np.concatenate(shown[0].frames[[0, 0, 1]], 2))
    assert tt_obs.clone_end_to_end(shown, encoder, **options).stack_size == 3
    with pytest.raises(ValueError, match="single frames"):
        tt_obs.clone(shown, encoder)
    with pytest.raises(ValueError, match="its stack size"):
        tt_obs.clone_end_to_end(shown, encoder, stack_size=4)
    with pytest.raises(ValueError, match="from learn_representation"):
        tt_obs.clone_end_to_end(shown, tt_obs.fit_pixels(shown))


@pytest.mark.parametrize("trunk", ["small", "residual"])
def test_sb3_keeps_the_pretrained_weights_and_trains_them(trunk, shown):
    encoder = tt_obs.learn_representation(shown[:2], "vae", trunk=trunk, schedule=Schedule(1, 4))
    own = {"features_extractor_class": tt_obs.LearnedFeatures}
    own["features_extractor_kwargs"] = {"encoder": encoder}
    env = VecFrameStack(DummyVecEnv([lambda: gym.make(toy.ID)]), 2)
    model = PPO("CnnPolicy", env, n_steps=16, batch_size=16, n_epochs=1, policy_kwargs=own)
    frames = shown[0].frames[:4]

    @torch.no_grad()
    def features():
        still = model.policy.obs_to_tensor(np.concatenate([frames, frames], 3))[0]
        return model.policy.extract_features(still).cpu().numpy()

    np.testing.assert_allclose(features(), encoder.encode(frames), atol=1e-4)
    model.learn(16)
    assert np.abs(features() - encoder.encode(frames)).max() > 1e-3


@pytest.mark.needs("imitation")
def test_gail_trains_a_pretrained_policy_and_discriminator(shown, learned, tmp_path):
    with tt_obs.Tracker(tmp_path / "log") as tracker:
        options = {"settings": "magical", "steps": 290, "envs": 6, "stack_size": 1}
        agent = tt_obs.gail(shown, learned, tracker=tracker, **options)
    losses = [row["loss"] for row in tracker.rows if row.get("phase") == "gail"]
    assert len(losses) == 7
    assert losses[-1] < losses[0]
    agent.save(tmp_path / "agent")
    moved = (
        tt_obs.load_agent(tmp_path).weights["trunk.head.weight"] - learned.trunk.head.weight.numpy()
    )
    assert 0 < np.abs(moved).max() < 0.02


def test_the_commands_fit_train_and_analyse(command, shown):
    demos = folder(shown)
    assert "128 latent" in command(f"fit {demos} --encoder byol --trunk small --epochs 1 --out e")
    assert "Trained" in command(f"train {demos} --encoder e --epochs 1 --out frozen")
    assert "Trained" in command(
        f"train {demos} --encoder e --recipe bc --joint vae --batches 2 --out a"
    )
    summary = tt_obs.load_agent("a").training
    assert (summary["pretrained"], summary["joint"], summary["batches"]) == ("byol", "vae", 2)
    assert tt_obs.load_agent("frozen").encoder == tt_obs.load_encoder("e")
    assert "e-analysis-1.html" in command(f"analyse e {demos}")
    assert "analyse" in command(f"inspect e {demos}")
    assert "bc or bc-no-aug for joint" in command(f"train {demos} --joint vae --out b")
    assert "got both" in command(f"fit {demos} --encoder moco --epochs 1 --batches 1 --out f")


def test_saliency_marks_what_the_latent_depends_on(shown):
    class LeftThird(torch.nn.Module):
        def forward(self, images):
            return images[..., :10]

    frames = np.zeros((1, *toy.SIZE, 3), np.uint8)
    frames[0, 4:6, 2:4] = frames[0, 4:6, 20:22] = 255
    (seen,) = tt_obs.saliency(tt_obs.from_module(LeftThird(), shown), frames)
    assert seen[4, 2] == seen.max() > 0
    assert not seen[:, 10:].any()


def test_t_sne_keeps_each_step_with_its_labels(shown):
    demos = shown[:5]
    found = tt_obs.embed(tt_obs.fit_tt(demos), demos)
    np.testing.assert_array_equal(found.episodes, np.arange(5).repeat(16))
    np.testing.assert_array_equal(found.actions[16:32], demos[1].actions)
    assert found.returns[16] == pytest.approx(demos[1].rewards @ 0.99 ** np.arange(16))
    _, kinds = np.unique(
        np.concatenate([e.frames[:-1] for e in demos]), axis=0, return_inverse=True
    )
    apart, same = (
        np.linalg.norm(found.points[:, None] - found.points, axis=2),
        kinds == kinds[:, None],
    )
    assert apart[same & ~np.eye(80, dtype=bool)].mean() < 0.3 * apart[~same].mean()
