"""Noticing when play has left the frames that an encoder knows."""

from dataclasses import dataclass

import numpy as np

from tt_obs.encoders.base import Encoder

EVERY = 16  # steps between measurements


@dataclass(frozen=True)
class Drift:
    """The relative reconstruction error of frames met in play.

    Attributes:
        known: The error that 19 in 20 of the agent's training frames stay under.
        mean: The mean error in play.
        share: The share of frames in play with more than twice the known error.
        first_game: The error at every sixteenth step of the first game.
    """

    known: float
    mean: float
    share: float
    first_game: list[float]

    def __str__(self) -> str:
        return (
            f"Drift: {self.share:.0%} of frames were new to the encoder (mean error "
            f"{self.mean:.4f}; training frames stay under {self.known:.4f})"
        )


class DriftMeter:
    """Takes the frames of one game after another."""

    def __init__(self, encoder: Encoder, known: float) -> None:
        self._encoder, self._stream, self._known = encoder, encoder.stream(), known
        self._games: list[list[float]] = []

    def see(self, step: int, frame: np.ndarray) -> None:
        """Take the frame of a game's `step`, counted from 0."""
        if not step:
            self._games.append([])
        if step % EVERY == 0:
            self._games[-1].append(self._encoder.frame_error(frame, self._stream.encode(frame)))

    def result(self) -> Drift:
        """Summarise the games so far."""
        errors = np.concatenate(self._games)
        share = float(np.mean(errors > 2 * self._known))
        return Drift(self._known, float(errors.mean()), share, self._games[0])
