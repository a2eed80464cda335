"""TT-ICE and TT-ICE* (Aksoy et al., 2022), with shortcuts that keep the error bound."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from tt_obs.tt.backends import Matrix, backend_for
from tt_obs.tt.changes import change_rate
from tt_obs.tt.dense import DenseTrain, Projection
from tt_obs.tt.grouped import GroupedTrain
from tt_obs.tt.growth import grow
from tt_obs.tt.modes import checked_modes, choose_modes
from tt_obs.tt.tiles import Mosaic, Tiling
from tt_obs.tt.train import TensorTrain

SMALLEST_EPSILON = 1e-6  # cores are stored in float32
DOUBLE_BELOW = 1e-4  # finer epsilons are fitted in float64
GROUPED_FROM = 5e-4  # finer epsilons would make the grouped route's Gram matrices singular
SPARSE_BELOW = 0.3  # the share of values changing a frame under which grouping is faster
MARGIN = 0.98  # of the budget; the rest covers rounding in the difference table
# A long batch has a long tail of weak directions that later frames will use. Spending its whole
# budget would drop them, so past this many frames it spends a falling share: 76% at 2,500.
THRIFTY_FROM, THRIFT = 1250, 0.4
MOST_FRAMES = 2500  # at once; a longer batch is cut, since cost grows with its cube
MOST_BYTES = 1 << 29  # of one batch, in the form that a route works on


@dataclass(frozen=True)
class Shortcuts:
    """TT-ICE*'s shortcuts. Each is taken only where the bound survives it.

    Attributes:
        skip: Pass over a batch that is already within epsilon.
        subselect: Fit only the frames over epsilon, charging the others' loss to the budget.
        occupancy: Leave a core alone once its rank reaches this share of its rows.
    """

    skip: bool = True
    subselect: bool = True
    occupancy: float = 0.8


TT_ICE_STAR = Shortcuts()
TT_ICE = Shortcuts(skip=False, subselect=False, occupancy=math.inf)


def checked_epsilon(epsilon: object) -> float:
    """Return `epsilon` as a float, if a fit can meet it."""
    if not (isinstance(epsilon, Real) and SMALLEST_EPSILON <= float(epsilon) < 1):
        raise ValueError(
            f"Expected epsilon, a relative error, between 0 and 1 (and at least "
            f"{SMALLEST_EPSILON}, the limit of float32), got {epsilon!r}. The paper uses 0.01."
        )
    return float(epsilon)


class IncrementalFit:
    """Grows trains, batch by batch, so that each batch is within `epsilon`.

    Args:
        tiling: The frame shape, and its tiles. They share one error budget.
        epsilon: The relative Frobenius error allowed for each batch.
        modes: The modes of each tile; by default `choose_modes`.
        start: Trains to extend. Their latents stay a prefix of the new ones.
        shortcuts: `TT_ICE_STAR`, `TT_ICE` or a mixture.
        tight: Give every core the least rank, as the SVD does. Slower; no shorter a latent.
        device: A torch device to compute on; by default NumPy on the CPU.
    """

    def __init__(
        self,
        tiling: Tiling,
        epsilon: float,
        *,
        modes: Sequence[int] | None = None,
        start: Mosaic | None = None,
        shortcuts: Shortcuts = TT_ICE_STAR,
        tight: bool = False,
        device: str | None = None,
    ) -> None:
        self.tiling, self.epsilon = tiling, checked_epsilon(epsilon)
        self._shortcuts, self._tight = shortcuts, tight
        self.xp = backend_for(device, "float64" if epsilon < DOUBLE_BELOW else "float32")
        self._starts: Sequence[TensorTrain | None] = [None] * len(tiling.regions)
        self._modes = [
            choose_modes(shape) if modes is None else checked_modes(modes, shape)
            for shape in tiling.shapes
        ]
        if start is not None:
            self._starts, self._modes = start.trains, [train.modes for train in start.trains]
        self.trains: list[DenseTrain | GroupedTrain] = []  # the first batch chooses the route
        self.first_ranks = [train.latent_size if train else 0 for train in self._starts]
        self.frame_count, self.energy, self.loss = 0, 0.0, 0.0
        self.sums = [np.zeros(rank) for rank in self.first_ranks]  # of all latents so far

    @property
    def latent_size(self) -> int:
        """The length of a latent so far."""
        return sum(train.last.rank for train in self.trains)

    @property
    def grouped(self) -> bool:
        """Whether the first batch chose the route for sparse video."""
        return isinstance(self.trains[0], GroupedTrain)

    def pieces(self, batch: np.ndarray) -> list[np.ndarray]:
        """Cut a batch into the pieces that `update` works on; each meets the bound by itself."""
        if not self.trains:
            self.trains = self._choose_trains(batch)
        return np.array_split(batch, math.ceil(len(batch) / self._piece_length()))

    def update(self, batch: np.ndarray) -> None:
        """Take in a batch of shape (frames, *tiling.shape)."""
        for piece in self.pieces(batch):
            with self.xp.exact():
                self._update(piece)

    def result(self) -> Mosaic:
        """Return the trains so far."""
        if not self.energy and not any(self.first_ranks):
            got = f"{self.frame_count} all-black frames" if self.frame_count else "none"
            raise ValueError(
                f"Expected frames with something on them, got {got}. Check the recording."
            )
        return Mosaic(self.tiling, tuple(train.result() for train in self.trains))

    def _piece_length(self) -> int:
        frame_bytes = math.prod(self.tiling.shape) * (1 if self.grouped else 4)
        return max(1, min(MOST_FRAMES, MOST_BYTES // frame_bytes))

    def _choose_trains(self, batch: np.ndarray) -> list[DenseTrain | GroupedTrain]:
        possible = batch.dtype == np.uint8 and self.xp.is_numpy and not self._tight
        if start := self._starts[0]:
            wanted = start.groups is not None
        else:
            wanted = change_rate(batch) < SPARSE_BELOW
        occupancy = self._shortcuts.occupancy
        return [
            GroupedTrain(modes, start, occupancy=occupancy, tile=len(self._modes) > 1)
            if possible and wanted and self.epsilon >= GROUPED_FROM
            else DenseTrain(self.xp, modes, start, occupancy=occupancy, tight=self._tight)
            for modes, start in zip(self._modes, self._starts, strict=True)
        ]

    def _tolerance(self, loss: float, energy: float) -> float:
        """Return the share of its energy that a batch, which now loses `loss`, may lose."""
        return MARGIN * (self.epsilon - SMALLEST_EPSILON / 2) ** 2

    def _update(self, batch: np.ndarray) -> None:
        pairs = zip(self.trains, self.tiling.split(batch), strict=True)
        views = [train.project(tile, self.epsilon) for train, tile in pairs]
        energies = np.sum([view.energies for view in views], axis=0)
        losses = np.sum([v.inner_losses + v.residual.frame_energies() for v in views], axis=0)
        energy, loss = float(energies.sum()), float(losses.sum())
        if not math.isfinite(energy):
            raise ValueError("Expected finite values, got NaN or infinity. Clean the data first.")
        tolerance = self._tolerance(loss, energy)
        chosen = np.ones(len(batch), bool)
        if self._shortcuts.subselect and self.latent_size:
            chosen = losses > tolerance * energies
        gained = [self.xp.zeros(0, int(chosen.sum()))] * len(views)
        skipped = self._shortcuts.skip and loss <= tolerance * energy
        if energy and chosen.any() and not skipped:
            loss = float(losses[~chosen].sum())
            share = min(1, THRIFTY_FROM / len(batch)) ** THRIFT
            gained, spent = self._extend(views, chosen, share * (tolerance * energy - loss))
            loss += spent
        self.frame_count += len(batch)
        self.energy += energy
        self.loss += loss
        self._record([view.latents for view in views], gained, chosen)

    def _extend(
        self, views: list[Projection], chosen: np.ndarray, budget: float
    ) -> tuple[list[Matrix], float]:
        """Grow every core. What the inner cores leave unspent goes to the last."""
        claims = np.array([max(view.inner_losses[chosen].sum(), 0.0) for view in views])
        # A floor keeps rounding noise from counting as a loss in a tile that has none.
        claims += 0.1 * claims.mean() or 1.0
        spent = sum(
            train.extend(chosen, budget * train.inner_share * claim)
            for train, claim in zip(self.trains, claims / claims.sum(), strict=True)
        )
        lasts, residuals = [train.last for train in self.trains], [view.residual for view in views]
        gained, loss = grow(lasts, residuals, budget - spent, tight=True)
        return [r.by_frame(new) for r, new in zip(residuals, gained, strict=True)], spent + loss

    def _record(self, latents: list[Matrix], gained: list[Matrix], chosen: np.ndarray) -> None:
        """Note a batch's latents: all frames' on the old columns, the chosen ones' on the new."""
        for index, parts in enumerate(zip(latents, gained, strict=True)):
            old, new = (self.xp.numpy(part).sum(1, dtype=np.float64) for part in parts)
            self.sums[index] = np.concatenate([self.sums[index] + old, new])


def tt_ice(
    batches: Iterable[np.ndarray],
    epsilon: float,
    *,
    shortcuts: Shortcuts = TT_ICE,
    device: str | None = None,
) -> TensorTrain:
    """Fit a train with least ranks to batches of tensors, each of shape (count, *modes)."""
    fit = None
    for batch in batches:
        shape = batch.shape[1:]
        fit = fit or IncrementalFit(
            Tiling(shape), epsilon, modes=shape, shortcuts=shortcuts, tight=True, device=device
        )
        if shape != fit.tiling.shape or not len(batch):
            raise ValueError(f"Expected tensors of shape {fit.tiling.shape}, got {batch.shape}.")
        fit.update(batch)
    if fit is None:
        raise ValueError("Expected at least one batch of tensors, got none.")
    return fit.result().trains[0]


def tt_svd(tensors: np.ndarray, epsilon: float, *, device: str | None = None) -> TensorTrain:
    """Return the TT-SVD (Oseledets, 2011) of tensors (count, *modes): TT-ICE on empty cores."""
    return tt_ice([tensors], epsilon, device=device)
