"""Training steps of EIRLI's algorithms."""

import numpy as np
import torch

import tt_obs
from experiments.benchmarks import workloads
from experiments.benchmarks.measure import Result, timed
from tt_obs.encoders.trunks import Trunk
from tt_obs.representation import ALGORITHMS
from tt_obs.representation.clips import Clips
from tt_obs.representation.learner import Learner


def step_speeds(trunk: str, device: str = "cpu") -> Result:
    """Time each algorithm's step, and the drawing of its batch, on stacks of 4 x 64 x 64 x 3."""
    with workloads.scratch() as folder:
        frames = workloads.corridor(400, shape=(64, 64))
        np.savez(folder / "in.npz", obs=frames, actions=np.arange(len(frames)) % 15)
        clips = Clips(tt_obs.import_demos(folder / "in.npz", folder / "demos"), 4)
    return {
        "algorithms": {
            name: _step_speed(
                Learner(algorithm, Trunk(trunk, clips.image_shape, 128), clips).to(device)
            )
            for name, algorithm in ALGORITHMS.items()
        }
    }


def _step_speed(learner: Learner) -> Result:
    optimizer = torch.optim.AdamW(learner.parameters(), fused=True)
    count, generator = learner.algorithm.batch_size, np.random.default_rng(0)

    def draw() -> float:
        return float(learner.draw(count, generator).second.ravel()[0])  # waits for a GPU

    def step() -> float:
        optimizer.zero_grad()
        (loss := learner(learner.draw(count, generator))).backward()
        optimizer.step()
        learner.after_step()
        return float(loss.detach())

    step()
    return {"batch": count, "step": timed(step, 3)[0], "draw": timed(draw, 3)[0]}
