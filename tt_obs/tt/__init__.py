"""Tensor trains: cores, TT-SVD, TT-ICE and TT-ICE*. Nothing here knows of games."""

from tt_obs.tt.ice import TT_ICE, TT_ICE_STAR, Shortcuts, tt_ice, tt_svd
from tt_obs.tt.modes import choose_modes
from tt_obs.tt.train import TensorTrain

__all__ = ["TT_ICE", "TT_ICE_STAR", "Shortcuts", "TensorTrain", "choose_modes", "tt_ice", "tt_svd"]
