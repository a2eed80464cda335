"""What an encoder keeps and loses, frame by frame."""

import math
from dataclasses import dataclass

import numpy as np

from tt_obs.demos.episode import Episode
from tt_obs.demos.store import Demos, as_demos
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.evaluation.reconstruction import ReconstructionError, frame_energies, residuals
from tt_obs.files import PathLike
from tt_obs.progress import progress

SHOWN = 5


@dataclass(frozen=True)
class Errors:
    """Errors over some episodes.

    Attributes:
        episodes: How many.
        whole: The error of whole frames.
        moving_mse: The mean squared error of the values that changed since the frame before.
        motion_lost: The error in those changes relative to their size, averaged over frames:
            0 where all motion survives, 1 where the reconstruction stands still.
    """

    episodes: int
    whole: ReconstructionError
    moving_mse: float | None
    motion_lost: float | None


@dataclass(frozen=True)
class Example:
    """A frame and its reconstruction."""

    episode: int
    time: int
    frame: np.ndarray
    reconstruction: np.ndarray


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect`.

    Attributes:
        encoder: The encoder.
        errors: By "fitted" and "unseen" episodes, or "all" if the encoder was fitted on arrays.
        worst: The frames with the largest error, each from another part of the play.
        typical: Frames spread over the last episode, an unseen one if there is any.
    """

    encoder: Encoder
    errors: dict[str, Errors]
    worst: list[Example]
    typical: list[Example]

    def __str__(self) -> str:
        lines = [f"{self.encoder.kind} encoder, latent size {self.encoder.latent_size:,}"]
        if ranks := getattr(self.encoder, "ranks", None):
            lines[0] += f", ranks {' '.join(map(str, ranks))}"
        for name, e in self.errors.items():
            lines.append(
                f"{name} episodes ({e.episodes}): relative error {e.whole.relative:.4f}, "
                f"MSE {e.whole.mse:.2f}, PSNR {e.whole.psnr:.1f} dB"
            )
            if e.motion_lost is not None:
                lines[-1] += (
                    f"; moving pixels: MSE {e.moving_mse:,.0f}, {e.motion_lost:.0%} of motion lost"
                )
        if list(self.errors) == ["fitted"]:
            lines.append(
                "It was fitted on all of these. Record more, with another seed, to test it."
            )
        places = ", ".join(f"{x.episode}:{x.time}" for x in self.worst)
        return "\n".join([*lines, f"Worst frames (episode:step): {places}"])


def inspect(encoder: Encoder | PathLike, demos: Demos | PathLike) -> Inspection:
    """Measure an encoder on demonstrations, moving pixels apart: small sprites vanish first."""
    encoder, demos = as_encoder(encoder), as_demos(demos)
    tables, groups = [], dict[str, list[int]]()
    with progress("Inspecting", len(demos), "episodes") as bar:
        for index, episode in enumerate(demos):
            tables.append(_measure(encoder, episode))
            seen = encoder.seen
            name = "all" if seen is None else "fitted" if episode.checksum in seen else "unseen"
            groups[name] = [*groups.get(name, []), index]
            bar.update()
    size = math.prod(encoder.frame_shape)
    errors = {name: _summary([tables[i] for i in group], size) for name, group in groups.items()}
    peaks = [
        (float(table[span, 0].max()), index, int(span[table[span, 0].argmax()]))
        for index, table in enumerate(tables)
        for span in np.array_split(np.arange(len(table)), min(len(table), SHOWN))
    ]
    worst = [
        _example(encoder, demos, i, time) for _, i, time in sorted(peaks, reverse=True)[:SHOWN]
    ]
    last = groups.get("unseen", [len(demos) - 1])[-1]
    typical = [_example(encoder, demos, last, time) for time in spread_times(demos[last], SHOWN)]
    return Inspection(encoder, errors, worst, typical)


def spread_times(episode: Episode, count: int) -> np.ndarray:
    """Return `count` times spread over an episode, away from its ends."""
    return np.linspace(0, len(episode), count + 2, dtype=int)[1:-1]


def _measure(encoder: Encoder, episode: Episode) -> np.ndarray:
    """Return for each frame: loss, energy, moving values, their loss, the share of motion lost."""
    rows, before = [], None
    for batch, errors in residuals(encoder, episode.chunks()):
        totals = zip(frame_energies(errors), frame_energies(batch), strict=True)
        for frame, error, total in zip(batch, errors, totals, strict=True):
            now = frame.ravel(), error.ravel()
            moving = np.flatnonzero(now[0] != (before or now)[0])
            lost = math.nan
            if before and len(moving):
                motion = now[0][moving].astype(np.float32) - before[0][moving]
                lost = float(
                    np.linalg.norm(now[1][moving] - before[1][moving]) / np.linalg.norm(motion)
                )
            rows.append((*total, len(moving), np.sum(now[1][moving] ** 2), lost))
            before = now
    return np.array(rows)


def _summary(tables: list[np.ndarray], frame_size: int) -> Errors:
    losses, energies, moving, moving_losses, lost = np.concatenate(tables).T
    whole = ReconstructionError.of(losses, energies.sum(), frame_size)
    if not moving.any():
        return Errors(len(tables), whole, None, None)
    return Errors(len(tables), whole, moving_losses.sum() / moving.sum(), float(np.nanmean(lost)))


def _example(encoder: Encoder, demos: Demos, episode: int, time: int) -> Example:
    frames = demos[episode].frames_at(np.array([time]))
    return Example(episode, int(time), frames[0], encoder.decode(encoder.encode(frames))[0])
