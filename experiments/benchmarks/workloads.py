"""The frames that benchmarks run on."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import tt_obs
from tt_obs.files import replacing

TRACES = Path(__file__).parents[1] / "traces"
CACHE = Path(__file__).parents[2] / "runs" / "workloads"
GAMES = ("Pong", "Breakout", "Qbert", "Seaquest", "SpaceInvaders", "MsPacman", "BeamRider")
UNTUNED = ("Riverraid", "Asterix")  # Riverraid scrolls
CORRIDOR = "Corridor"


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def has_cuda() -> bool:
    """Say whether torch has a GPU."""
    import torch

    return torch.cuda.is_available()


def demos(game: str) -> tt_obs.Demos:
    """Return a game's trace, or random play where it has none."""
    folder, trace = CACHE / game, TRACES / f"{game}.json"
    if not folder.exists():
        with replacing(folder) as draft:
            if trace.exists():
                tt_obs.import_trace(trace, draft)
            else:
                tt_obs.record(game, "random", episodes=16, out=draft, max_steps=2500)
    return tt_obs.load_demos(folder)


def frames(name: str, count: int, *, unseen: bool = False) -> np.ndarray:
    """Return the first `count` frames, or those from episode 12 on."""
    if name == CORRIDOR:
        return corridor(count, start=5000 * unseen)
    return next(demos(name)[12 * unseen :].batches(count))


def corridor(count: int, start: int = 0, shape: tuple[int, int] = (210, 160)) -> np.ndarray:
    """Render a swaying flight down a textured, foggy corridor: video in which nothing is sparse."""
    generator = np.random.default_rng(0)
    waves = np.hypot(*np.meshgrid(np.fft.fftfreq(512), np.fft.fftfreq(512))) + 0.01
    texture = np.fft.ifft2(np.fft.fft2(generator.normal(size=(3, 512, 512))) / waves**2).real
    texture = (0.6 * texture + texture.mean(0)).transpose(1, 2, 0)
    texture = np.clip(130 + 45 * texture / texture.std(), 0, 255).astype(np.float32)
    down, right = np.meshgrid(*(np.linspace(-1, 1, n) + 1e-4 for n in shape), indexing="ij")
    video = np.empty((count, *shape, 3), np.uint8)
    for frame, time in zip(video, range(start, start + count), strict=True):
        x, ray = 0.4 * np.sin(time / 37), right + 0.5 * np.sin(time / 53)
        to_wall, to_floor = (np.sign(ray) - x) / ray, 1 / np.abs(down)
        depth = np.minimum(to_wall, to_floor)
        across = np.where(to_wall < to_floor, down * depth + 2 * np.sign(ray), x + ray * depth)
        rows, columns = ((depth + time / 11) * 48).astype(int), (across * 48).astype(int)
        fog = np.exp(-0.45 * depth, dtype=np.float32)[..., None]
        frame[:] = texture[rows % 512, columns % 512] * fog + 90 * (1 - fog)
    return video
