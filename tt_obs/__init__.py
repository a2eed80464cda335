"""Tensor-train observations for agents that learn from game video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tt_obs.envs.registration import register_envs

if TYPE_CHECKING:
    from tt_obs.cloning.agent import Agent as Agent
    from tt_obs.cloning.agent import load_agent as load_agent
    from tt_obs.cloning.bridge import to_trajectories as to_trajectories
    from tt_obs.cloning.dagger import dagger as dagger
    from tt_obs.cloning.end_to_end import clone_end_to_end as clone_end_to_end
    from tt_obs.cloning.gail import gail as gail
    from tt_obs.cloning.policy import LatentPolicy as LatentPolicy
    from tt_obs.cloning.recipes import clone as clone
    from tt_obs.demos.exporting import export_minari as export_minari
    from tt_obs.demos.importing import import_demos as import_demos
    from tt_obs.demos.recording import record as record
    from tt_obs.demos.store import Demos as Demos
    from tt_obs.demos.store import load_demos as load_demos
    from tt_obs.demos.traces import import_trace as import_trace
    from tt_obs.encoders.autoencoder_fit import fit_autoencoder as fit_autoencoder
    from tt_obs.encoders.base import Encoder as Encoder
    from tt_obs.encoders.loading import load_encoder as load_encoder
    from tt_obs.encoders.module import from_module as from_module
    from tt_obs.encoders.pixels import fit_pixels as fit_pixels
    from tt_obs.encoders.tt import TTEncoder as TTEncoder
    from tt_obs.encoders.tt_fit import fit_regions as fit_regions
    from tt_obs.encoders.tt_fit import fit_tt as fit_tt
    from tt_obs.evaluation.accuracy import action_accuracy as action_accuracy
    from tt_obs.evaluation.analysis import embed as embed
    from tt_obs.evaluation.analysis import saliency as saliency
    from tt_obs.evaluation.gameplay import play as play
    from tt_obs.evaluation.inspection import inspect as inspect
    from tt_obs.evaluation.reconstruction import reconstruction_error as reconstruction_error
    from tt_obs.experts.choosing import on_ram as on_ram
    from tt_obs.files import FormatError as FormatError
    from tt_obs.jobs import run as run
    from tt_obs.optimization import Schedule as Schedule
    from tt_obs.optimization import Setting as Setting
    from tt_obs.representation.features import LearnedFeatures as LearnedFeatures
    from tt_obs.representation.pretraining import learn_representation as learn_representation
    from tt_obs.study.running import run_study as run_study
    from tt_obs.tracking import Tracker as Tracker
    from tt_obs.wrappers.sb3 import VecLatentObservation as VecLatentObservation
    from tt_obs.wrappers.single import LatentObservation as LatentObservation
    from tt_obs.wrappers.vector import VectorLatentObservation as VectorLatentObservation

__version__ = "0.3.0"

# Names load on first use, so that importing the package costs neither numba nor torch.
_MODULES = {
    "Agent": "cloning.agent",
    "Demos": "demos.store",
    "Encoder": "encoders.base",
    "FormatError": "files",
    "LatentObservation": "wrappers.single",
    "LatentPolicy": "cloning.policy",
    "LearnedFeatures": "representation.features",
    "Schedule": "optimization",
    "Setting": "optimization",
    "TTEncoder": "encoders.tt",
    "Tracker": "tracking",
    "VecLatentObservation": "wrappers.sb3",
    "VectorLatentObservation": "wrappers.vector",
    "action_accuracy": "evaluation.accuracy",
    "clone": "cloning.recipes",
    "clone_end_to_end": "cloning.end_to_end",
    "dagger": "cloning.dagger",
    "embed": "evaluation.analysis",
    "export_minari": "demos.exporting",
    "fit_autoencoder": "encoders.autoencoder_fit",
    "fit_pixels": "encoders.pixels",
    "fit_regions": "encoders.tt_fit",
    "fit_tt": "encoders.tt_fit",
    "from_module": "encoders.module",
    "gail": "cloning.gail",
    "import_demos": "demos.importing",
    "import_trace": "demos.traces",
    "inspect": "evaluation.inspection",
    "learn_representation": "representation.pretraining",
    "load_agent": "cloning.agent",
    "load_demos": "demos.store",
    "load_encoder": "encoders.loading",
    "on_ram": "experts.choosing",
    "play": "evaluation.gameplay",
    "reconstruction_error": "evaluation.reconstruction",
    "record": "demos.recording",
    "run": "jobs",
    "run_study": "study.running",
    "saliency": "evaluation.analysis",
    "to_trajectories": "cloning.bridge",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tt_obs' has no attribute {name!r}")
    return getattr(import_module(f"tt_obs.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


register_envs()
