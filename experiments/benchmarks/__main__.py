"""Run the benchmarks. A stopped run goes on where it was."""

import json
import os
import platform
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import psutil
import typer

from experiments.benchmarks import (
    fitting,
    interfaces,
    own_data,
    representation,
    scale,
    stepping,
    training,
    workloads,
)
from experiments.benchmarks.measure import Result, isolated
from experiments.benchmarks.tables import write_tables
from tt_obs.files import write_json

ROOT = Path(__file__).parents[2]
SCALE_EPSILON = 0.0006  # fine enough for 10,000 latent entries


def cases() -> dict[str, Callable[[], Result]]:
    """Return every benchmark by name."""
    found: dict[str, Callable[[], Result]] = {
        "main": interfaces.main_job,
        "study": interfaces.smoke_study,
    }
    for game, size, epochs in (("Pong", 256, 10), ("Qbert", None, 20), ("Breakout", None, 10)):
        found[f"sweep/{game}"] = partial(isolated, training.sweep, game, size, epochs)
    for count in (6_816, 20_000, 68_160):
        found[f"growth/{count}"] = partial(isolated, scale.growth, count, {"latent_size": 256})
    for name, tiles in (("one train", None), ("5 x 4 tiles", (5, 4))):
        found[f"scale/{name}"] = partial(
            scale.full_scale, {"epsilon": SCALE_EPSILON, "tiles": tiles}
        )
    for episodes in (2, 6):
        found[f"functions/{episodes}"] = partial(isolated, interfaces.functions, episodes)
        found[f"commands/{episodes}"] = partial(interfaces.commands, episodes)
    for trunk in ("residual", "small"):
        found[f"representation/{trunk}"] = partial(isolated, representation.step_speeds, trunk)
    for name in ("Pong", "Seaquest"):
        found[f"default/{name}"] = partial(isolated, stepping.default_agent_step, name)
    for kind in own_data.WRITERS:
        found[f"import/{kind}"] = partial(own_data.import_speed, kind)
    for kind in ("npz", "jpeg", "mp4"):
        found[f"lossy/{kind}"] = partial(isolated, own_data.lossy_clone, kind)
    for kind in ("sparse", "dense"):
        found[f"video/{kind}"] = partial(isolated, own_data.large_video, kind)
    for group, names, count in (
        ("dense", [workloads.CORRIDOR], 1000),
        ("small", workloads.GAMES, 1000),
        ("untuned", workloads.UNTUNED, 1000),
        ("large", ["Breakout", "Seaquest"], 5000),
    ):
        found |= {f"{group}/{name}": partial(fitting.compare, name, count) for name in names}
    if isolated(workloads.has_cuda):
        found |= {
            f"cuda/{g}": partial(isolated, fitting.on_device, g, "cuda") for g in workloads.GAMES
        }
        found["representation/residual on cuda"] = partial(
            isolated, representation.step_speeds, "residual", "cuda"
        )
    return found


def machine() -> Result:
    """Describe the hardware and the libraries."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return {
        "processor": names[0] if names else platform.processor(),
        "vectors": "AVX-512" if any("avx512f" in line for line in lines) else "no AVX-512",
        "cores": os.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "versions": {
            name: version(name)
            for name in ("tt-obs", "numpy", "scipy", "numba", "torch", "gymnasium")
        },
    }


def main(
    only: Annotated[
        list[str] | None, typer.Argument(help="Name prefixes, such as small/Pong.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where results gather.")] = Path("runs/benchmarks"),
) -> None:
    """Run the benchmarks that `out` lacks, and write their tables and figure there."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would slow the baseline
        os.environ.pop(name, None)
    path = out / "benchmarks.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    known = cases()
    for name, case in known.items():
        if name not in results and name.startswith(tuple(only or [""])):
            print(name, flush=True)
            results[name] = case() | {"machine": machine()}
            write_json(path, results)
    ordered = {name: results[name] for name in known if name in results}
    print(write_tables(ordered, [name for name in known if name not in results], out))


if __name__ == "__main__":
    typer.run(main)
