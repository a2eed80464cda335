"""The paper's nine-setting sweep, against nine plain runs."""

from typing import Any

import tt_obs
from experiments.benchmarks import workloads
from experiments.benchmarks.measure import Result, timed


def sweep(game: str, latent_size: int | None, epochs: int) -> Result:
    """Train on five episodes and validate on a sixth, from equal weights on equal batches."""
    from experiments.benchmarks.plain_training import train_plainly
    from tt_obs.actions import output_count
    from tt_obs.cloning.recipes import RECIPES
    from tt_obs.cloning.sweep import initial_weights, train_sweep
    from tt_obs.demos.latents import Latents
    from tt_obs.training import Run

    demos, paper = workloads.demos(game), RECIPES["paper"]
    encoder = tt_obs.fit_tt(demos[:5], latent_size=latent_size)
    data = Latents(demos[:5], encoder), Latents(demos[5:6], encoder)
    start = initial_weights(
        4 * encoder.latent_size, paper.hidden, output_count(demos.info.action_space), seed=0
    )
    options: dict[str, Any] = {"epochs": epochs, "batch_size": paper.batch_size, "seed": 0}
    train_plainly(start, paper.settings[0], *data, epochs=1, batch_size=256, seed=0)  # a warm-up
    ours, outcomes = timed(lambda: train_sweep(start, paper.settings, *data, Run(**options)))
    plain, losses = timed(
        lambda: [train_plainly(start, s, *data, **options) for s in paper.settings]
    )
    return {
        "latent_size": encoder.latent_size,
        "epochs": epochs,
        "ours": {"seconds": ours, "loss": min(o.validation_loss or 0 for o in outcomes)},
        "baseline": {"seconds": plain, "loss": min(losses)},
    }
