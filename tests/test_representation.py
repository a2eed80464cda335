"""The parts of representation learning, and the algorithms that are composed of them."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

import tt_obs
from tests import toy
from tt_obs import checkpoints, devices, fitting
from tt_obs import representation as R
from tt_obs.encoders.trunks import Trunk
from tt_obs.representation.clips import Clips
from tt_obs.representation.learner import Learner
from tt_obs.representation.pairs import PairSampler
from tt_obs.training import optimize_draws, seeded

CPU = torch.device("cpu")
VARIANTS = R.ALGORITHMS | {
    "consistency": R.Algorithm(R.TemporalOffset(), R.Consistency(), (R.Projection(shared=False),)),
    "rewarded": replace(R.ALGORITHMS["dynamics"], pairs=R.Dynamics(2, reward=True)),
}


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    return tt_obs.record(toy.ID, "random", episodes=40, out=tmp_path_factory.mktemp("play"))


@pytest.fixture(autouse=True)
def _float32(monkeypatch):
    monkeypatch.setattr(devices, "bfloat16_pays", lambda device: False)


def build(algorithm, demos, trunk="small", stack_size=2):
    clips = Clips(demos, stack_size)
    with seeded(0):
        return Learner(algorithm, Trunk(trunk, clips.image_shape, 16), clips)


def picks(own, others):
    """The cross-entropy of picking the logit `own` from among it and `others`."""
    return -torch.log(own.exp() / (own.exp() + sum(other.exp() for other in others)))


def alike(a, b):
    return (a @ b / (a.norm() * b.norm())).double() / 0.1


def in_batch(contexts, targets):
    losses = []
    for i, context in enumerate(contexts):
        others = [x for side in (targets, contexts) for j, x in enumerate(side) if j != i]
        losses.append(picks(alike(context, targets[i]), [alike(context, x) for x in others]))
    return sum(losses) / len(losses)


def plain_loss(name, learner, batch):
    """Each algorithm, written out with loops and torch's distributions."""
    trunk, decoder = learner.trunk, learner.decoder
    first, second = trunk(batch.first), trunk(batch.second)
    actions = torch.eye(9)[batch.actions].mean(1)

    def gaussian(mean, images):
        return Normal(mean, (learner.log_variance(trunk.hidden(images)) / 2).exp())

    if name == "simclr":
        first, second = decoder[0](first), decoder[0](second)
        return (in_batch(first, second) + in_batch(second, first)) / 2
    if name == "temporal-cpc":
        return in_batch(first, second)
    if name == "action-cpc":
        return in_batch(decoder[0](torch.cat([first, actions], 1)), second)
    if name == "moco":
        pairs = zip(first, learner.follower[0](batch.second), strict=True)
        losses = [picks(alike(q, k), [alike(q, x) for x in learner.queue]) for q, k in pairs]
        return sum(losses) / len(losses)
    if name == "byol":
        guess = decoder[1](decoder[0](first))
        target = learner.follower[1](learner.follower[0](batch.second))
        guess, target = (x / x.norm(dim=1, keepdim=True) for x in (guess, target))
        return (guess - target).square().sum(1).mean()
    if name == "consistency":
        return (decoder[0](first) - second).square().mean()
    if name == "inverse-dynamics":
        chances = decoder[0](torch.cat([first, second], 1)).softmax(1)
        return -chances[range(len(chances)), batch.actions[:, 0]].log().mean()
    if name in ("dynamics", "rewarded"):
        code = decoder[0](torch.cat([first, actions], 1))
        loss = (decoder[1](code) - batch.second).square().mean()
        if name == "rewarded":
            loss += (learner.reward_head(code)[:, 0] - batch.rewards).square().mean()
        return loss
    if name in ("vae", "temporal-vae"):
        posterior = gaussian(first, batch.first)
        error = (decoder[0](posterior.rsample()) - batch.second).square().mean()
        return error + 1e-5 * kl_divergence(posterior, Normal(0, 1)).sum(1).mean()
    forward = gaussian(decoder[0](first), batch.first)
    backward, losses = gaussian(decoder[0](second), batch.second), []
    for i, point in enumerate(forward.rsample()):
        densities = backward.log_prob(point).sum(1).double()
        residual = forward.log_prob(point)[i].sum() - densities[i]
        losses.append(0.1 * residual + picks(densities[i], [*densities[:i], *densities[i + 1 :]]))
    return sum(losses) / len(losses)


@pytest.mark.parametrize("name", VARIANTS)
@torch.no_grad()
def test_a_loss_matches_its_plain_reference(name, play):
    algorithm = VARIANTS[name]
    learner = build(replace(algorithm, queue=algorithm.queue and R.Queue(20)), play)
    for parameter in learner.follower.parameters() if learner.follower else ():
        parameter *= 1.5  # so that it differs from what it follows
    batch = learner.draw(6, np.random.default_rng(0))
    with seeded(1):
        found = learner(batch)
    with seeded(1):
        assert float(found) == pytest.approx(float(plain_loss(name, learner, batch)), rel=1e-4)


@pytest.mark.parametrize("name", VARIANTS)
def test_an_algorithm_trains_every_parameter_and_learns(name, play):
    algorithm = VARIANTS[name]
    if algorithm.queue:
        algorithm = replace(algorithm, queue=R.Queue(64), encoder=R.Momentum(0.9))
    learner, losses = build(algorithm, play, stack_size=1), []
    before = [parameter.detach().clone() for parameter in learner.parameters()]

    def loss(generator):
        losses.append(
            value := learner(learner.draw(128 if algorithm.pairs.reward else 32, generator))
        )
        return value

    optimize_draws(learner, loss, learner.after_step, tt_obs.Schedule(120, None, 5e-3), "fit")
    for (label, parameter), old in zip(learner.named_parameters(), before, strict=True):
        assert not torch.equal(parameter, old), label
    losses = torch.stack(losses).detach()
    assert losses[-20:].mean() < 0.85 * losses[2:8].mean()
    if name != "consistency":  # which a constant meets
        with torch.no_grad():
            codes = learner.trunk(learner.draw(200, np.random.default_rng(1)).first)
        strengths = torch.linalg.svdvals(codes - codes.mean(0))
        assert strengths[1] > 0.02 * codes.norm()


def test_only_a_step_moves_the_queue_and_the_momentum_copy(play):
    learner = build(
        replace(R.ALGORITHMS["moco"], queue=R.Queue(10), encoder=R.Momentum(0.75)), play
    )
    slow, queue = learner.follower[0].head.bias, learner.queue.clone()
    start, batch = slow.clone(), learner.draw(4, np.random.default_rng(0))
    learner.trunk.head.bias.data += 1
    learner(batch)
    assert torch.equal(learner.queue, queue)
    assert torch.equal(slow, start)
    targets = learner.follower[0](batch.second)
    learner.after_step()
    torch.testing.assert_close(learner.queue, torch.cat([targets, queue[:6]]))
    torch.testing.assert_close(slow, start + 0.25)


def test_a_resumed_run_equals_an_unbroken_one(play, tmp_path, monkeypatch):
    def learn(**options):
        schedule = tt_obs.Schedule(102, 4)
        return tt_obs.learn_representation(
            play[:2], "moco", trunk="small", schedule=schedule, **options
        )

    def keep_and_die(*arguments, **options):
        keep(*arguments, **options)
        raise KeyboardInterrupt

    keep = checkpoints.Checkpoint.keep
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
        patch.setattr(checkpoints.Checkpoint, "keep", keep_and_die)
        learn(checkpoints=tmp_path)
    assert list(tmp_path.iterdir())
    assert learn(checkpoints=tmp_path) == learn()


def test_pairs_stay_in_their_episode_and_hold_what_happened_between(tmp_path):
    demos = toy.record(tmp_path, episodes=3, noise=0.5, max_steps=6)
    sampler = PairSampler(R.Dynamics(3, reward=True), Clips(demos, 2))
    batch, expected = sampler.draw(1000, np.random.default_rng(0), CPU), []
    for episode in demos:
        frames = episode.frames.transpose(0, 3, 1, 2)
        for t in range(4):
            stacks = frames[[max(t - 1, 0), t]].tobytes(), frames[[t + 2, t + 3]].tobytes()
            expected.append(
                (*stacks, list(episode.taken[t : t + 3]), episode.rewards[t : t + 3].sum())
            )
    first, second = ((255 * x).round().byte().numpy() for x in (batch.first, batch.second))
    sums = np.array([row[-1] for row in expected])
    rewards = np.rint(batch.rewards.numpy() * sums.std() + sums.mean())
    rows = zip(first, second, batch.actions.tolist(), rewards, strict=True)
    assert sorted((a.tobytes(), b.tobytes(), c, d) for a, b, c, d in rows) == sorted(expected)


@pytest.mark.parametrize(
    ("name", "actions", "looks", "trunk"),
    [
        ("dynamics", "multi-discrete", "grey", "residual"),
        ("inverse-dynamics", "continuous", "first", "residual"),
        ("action-cpc", "multi-binary", "dict", "small"),
    ],
)
def test_any_frames_and_actions_will_do(name, actions, looks, trunk, tmp_path, torch_device):
    demos = toy.record(tmp_path, actions, looks, episodes=2)
    options = {"trunk": trunk, "schedule": tt_obs.Schedule(2), "device": torch_device}
    latents = tt_obs.learn_representation(demos, name, **options).encode(demos[0].frames)
    assert latents.shape == (17, 128)
    assert 0 < latents.std(0).mean() < math.inf


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("moco", {"queue": None}, "a queue and a queue loss together"),
        ("simclr", {"queue": R.Queue()}, "a queue and a queue loss together"),
        ("dynamics", {"pairs": R.TemporalOffset()}, "Dynamics pairs, which hold actions"),
        ("dynamics", {"decoder": (R.Pixels(),)}, "and ActionConditioning together"),
        ("dynamics", {"decoder": (R.Pixels(), R.ActionConditioning())}, "to end a decoder"),
        ("inverse-dynamics", {"pairs": R.TemporalOffset()}, "InverseDynamics pairs"),
        ("byol", {"encoder": R.Plain()}, "a Momentum encoder"),
        ("vae", {"encoder": R.Plain()}, "a Gaussian encoder"),
        ("vae", {"decoder": ()}, "makes pixels or actions"),
        ("simclr", {"augmentation": ()}, "context and target to differ"),
        ("simclr", {"decoder": R.Projection()}, r"such as \(Projection\(\),\)"),
        ("simclr", {"loss": R.InfoNCE}, r"such as InfoNCE\(\)"),
    ],
)
def test_an_impossible_composition_is_refused_when_it_is_built(name, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        replace(R.ALGORITHMS[name], **change)


def test_data_that_cannot_serve_an_algorithm_are_refused(play):
    with pytest.raises(TypeError, match="demonstrations or their folder, got ndarray"):
        tt_obs.learn_representation(play[0].frames, "dynamics")
    with pytest.raises(ValueError, match="20 steps apart"):
        build(replace(R.ALGORITHMS["ceb"], pairs=R.TemporalOffset(20)), play)
    with pytest.raises(ValueError, match="Expected rewards"):
        build(VARIANTS["rewarded"], tt_obs.Demos(replace(play.info, rewarded=False), play))


def test_the_command_knows_every_algorithm():
    assert [kind.removeprefix("eirli-") for kind in fitting.REPRESENTATIONS] == list(R.ALGORITHMS)
