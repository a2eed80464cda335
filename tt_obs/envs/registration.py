"""Our ids: every ALE game with the latent wrapper on, and EIRLI's tasks."""

from typing import Any

import gymnasium as gym
from ale_py import ALEInterface, LoggerMode, registration
from ale_py.env import AtariEnv

CONTROL_TASKS = {"cheetah-run": 4, "finger-spin": 2, "reacher-easy": 8}  # and each action's repeats
PROCGEN_GAMES = ("coinrun", "fruitbot", "jumper", "miner")


def register_envs() -> None:
    """Register ALE's v5 ids if need be, a `TTObs` twin of each, and the suites' tasks."""
    for suite, entry, key, names in (
        ("DMC", "control:ControlEnv", "task", CONTROL_TASKS),
        ("Procgen", "procgen:ProcgenEnv", "game", PROCGEN_GAMES),
    ):
        for name in names:
            if f"{suite}/{name}-v0" not in gym.registry:
                gym.register(f"{suite}/{name}-v0", f"tt_obs.suites.{entry}", kwargs={key: name})
    ALEInterface.setLoggerMode(LoggerMode.Error)  # no banner from each emulator
    if "ALE/Pong-v5" not in gym.registry:  # ale-py leaves this undone on Gymnasium 0.29
        registration.register_v5_envs()
    for spec in list(gym.registry.values()):
        twin = f"TTObs/{spec.name}-v5"
        is_game = spec.namespace == "ALE" and spec.version == 5 and "-ram" not in spec.name
        if is_game and twin not in gym.registry:
            gym.register(twin, f"{__name__}:make_latent_atari", kwargs=dict(spec.kwargs))


def make_latent_atari(
    encoder: Any = None, stack_size: int = 4, report_error: bool = False, **atari: Any
) -> gym.Env[Any, Any]:
    """Build an Atari game whose observations are latents; other arguments go to ALE."""
    from tt_obs.wrappers.single import LatentObservation

    if encoder is None:
        raise TypeError(
            "Expected an encoder for a TTObs environment, got none. "
            'Call gym.make("tt_obs:TTObs/Pong-v5", encoder="pong.safetensors").'
        )
    return LatentObservation(AtariEnv(**atari), encoder, stack_size, report_error=report_error)


# Gymnasium reads an entry point's render modes before it builds anything.
make_latent_atari.metadata = {"render_modes": ["human", "rgb_array"]}  # type: ignore[attr-defined]
