"""One run of the paper's predictor in plain PyTorch: the yardstick for the sweep."""

import torch
import torch.nn.functional as F
from torch import nn

from tt_obs.cloning.weights import Weights, hidden_sizes
from tt_obs.demos.latents import Latents
from tt_obs.optimization import Setting, batches_per_epoch, shuffled_batches


def train_plainly(
    start: Weights,
    setting: Setting,
    training: Latents,
    validation: Latents,
    *,
    epochs: int,
    batch_size: int,
    seed: int,
) -> float:
    """Train from `start` on the sweep's batches; return the validation loss."""
    model = nn.Sequential()
    for i, size in enumerate(hidden_sizes(start)):
        model.extend(
            nn.Sequential(_linear(start, str(i), bias=False), nn.BatchNorm1d(size), nn.ReLU())
        )
    model.append(_linear(start, "action", bias=True))
    optimizer = torch.optim.AdamW(
        model.parameters(), setting.learning_rate, weight_decay=setting.weight_decay
    )
    total = epochs * batches_per_epoch(len(training), batch_size)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, total)
    for steps in shuffled_batches(len(training), batch_size, epochs, seed):
        logits = model(torch.from_numpy(training.observations(steps)))
        optimizer.zero_grad()
        F.cross_entropy(logits, torch.from_numpy(training.actions[steps])).backward()
        optimizer.step()
        schedule.step()
    model.eval()
    with torch.no_grad():
        parts = [model(torch.from_numpy(validation.observations(s))) for s in validation.spans()]
    return float(F.cross_entropy(torch.cat(parts), torch.from_numpy(validation.actions)))


def _linear(weights: Weights, name: str, *, bias: bool) -> nn.Linear:
    outputs, inputs = weights[f"{name}.weight"].shape
    layer = nn.Linear(inputs, outputs, bias=bias)
    layer.load_state_dict(
        {key: torch.tensor(weights[f"{name}.{key}"]) for key in layer.state_dict()}
    )
    return layer
