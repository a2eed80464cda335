"""Benchmark results as a page of tables and a figure."""

from pathlib import Path
from statistics import geometric_mean

import jinja2
from matplotlib.figure import Figure

from experiments.benchmarks.measure import Result
from experiments.benchmarks.stepping import STEPS

EQUAL_WITHIN = 1.10


def write_tables(results: Result, missing: list[str], folder: Path) -> Path:
    """Write `benchmarks.md` and `growth.png` for whatever has been measured."""

    def group(*prefixes: str) -> Result:
        pairs = (name.partition("/") for name in results)
        return {rest: results[f"{first}/{rest}"] for first, _, rest in pairs if first in prefixes}

    def ratios(*prefixes: str) -> Result:
        return {name: _with_ratios(result) for name, result in group(*prefixes).items()}

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), trim_blocks=True
    )
    environment.filters["n"] = lambda value, digits=0: f"{value:,.{digits}f}"
    environment.filters["mean"] = lambda rows, key: geometric_mean(r[key] for r in rows.values())
    page = environment.get_template("benchmarks.md.jinja").render(
        results=results, machines=_machines(results), missing=missing, group=group, ratios=ratios
    )
    (folder / "benchmarks.md").write_text(page + "\n", encoding="utf-8")
    if group("scale") and group("growth"):
        _growth(group("scale"), list(group("growth").values())).savefig(
            folder / "growth.png", dpi=110
        )
    return folder / "benchmarks.md"


def _machines(results: Result) -> list[Result]:
    """Return each machine that measured something, with the groups that it measured."""
    pairs = [(result["machine"], name.partition("/")[0]) for name, result in results.items()]
    machines = {str(machine): machine for machine, _ in pairs}.values()
    return [m | {"groups": list(dict.fromkeys(g for on, g in pairs if on == m))} for m in machines]


def _with_ratios(result: Result) -> Result:
    ours, plain = result["ours"], result["baseline"]
    ratios = {name: plain[name] / ours[name] for name in ("fit", "step", "batch")}
    ratios["with_table"] = plain["fit"] / (ours["fit"] + ours["table"])
    ratios["start_up"] = STEPS * plain["step"] / ours["start_up"]
    ratios["size"] = ours["ranks"][-1] / plain["ranks"][-1]
    ratios["unseen"] = ours["unseen"] / plain["unseen"]
    equal = max(ours["errors"]) <= 0.01 and max(ratios["size"], ratios["unseen"]) <= EQUAL_WITHIN
    return result | ratios | {"equal": equal}


def _growth(scale: Result, sized: list[Result]) -> Figure:
    figure = Figure((10, 3), layout="constrained")
    seconds, size, memory = figure.subplots(1, 3)
    for name, result in scale.items():
        frames, sizes, times = zip(*result["curve"], strict=True)
        label = f"epsilon {result['epsilon']}, {name}"
        seconds.plot(frames, times, label=label)
        size.plot(frames, sizes)
    frames = tuple(result["frames"] for result in sized)
    seconds.plot(frames, [r["fit"] for r in sized], "o-", color="C2", label="latent size 256")
    memory.plot(frames, [r["peak"] / 1e9 for r in sized], "o-", color="C2")
    for axis, label in ((seconds, "seconds to fit"), (size, "latent size"), (memory, "peak GB")):
        axis.set(
            xlabel="Seaquest frames", ylabel=label, xlim=(0, None), ylim=(0, 1.1 * axis.dataLim.y1)
        )
        axis.spines[["top", "right"]].set_visible(False)
    seconds.legend(frameon=False, fontsize=8)
    return figure
