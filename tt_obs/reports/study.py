"""The report of a study."""

import json
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tt_obs.reports import charts
from tt_obs.reports.charts import distinct
from tt_obs.reports.comparisons import compare, laid_out
from tt_obs.reports.figures import data_url, frame_grid, png
from tt_obs.reports.pages import write_page
from tt_obs.reports.tables import METHODS, NAMES, Row, over_games, summarise, write_csv


def write_study_report(folder: Path, name: str, config: Any, cells: list[Row]) -> None:
    """Write `report.html`, `cells.csv`, `summary.csv` and any `comparisons.csv`."""
    summary = summarise(cells)
    write_csv(folder / "cells.csv", cells)
    write_csv(folder / "summary.csv", summary)
    if entries := compare(cells):
        write_csv(folder / "comparisons.csv", entries)
    summary, conditions = [row for row in summary if row["recipe"] not in METHODS], []
    ordinary = [cell for cell in cells if "error" not in cell and cell["recipe"] not in METHODS]
    for episodes, epsilon in product(
        distinct(summary, "episodes"), distinct(summary, "epsilon") or [None]
    ):
        if rows := _where(summary, episodes, epsilon):
            finished = _where(ordinary, episodes, epsilon)
            figures = {
                "reconstructions": _reconstructions(folder, finished),
                "accuracy": charts.bars(rows, "accuracy", "action accuracy"),
                "score": charts.bars(rows, "normalized", "normalised score"),
                "time": charts.phase_times(rows),
            }
            pictures = {key: data_url(png(figure)) for key, figure in figures.items()}
            conditions.append(
                {
                    "episodes": episodes,
                    "epsilon": epsilon,
                    "rows": rows,
                    "pooled": over_games(rows),
                    **pictures,
                }
            )
    settings = asdict(config)
    for key in ("traces", "expert"):  # the page travels; where the files lay is of no use to it
        settings["demos"][key] = Path(settings["demos"][key]).name
    write_page(
        folder / "report.html",
        "study.html",
        name=name,
        names=NAMES,
        cells=len(cells),
        failed=[cell for cell in cells if "error" in cell],
        conditions=conditions,
        comparisons=laid_out(entries),
        players={cell["game"]: cell for cell in cells if "error" not in cell},
        sweeps={
            title: [data_url(png(f)) for f in figures]
            for title, figures in _sweeps(summary).items()
        },
        config=json.dumps(settings, indent=2),
    )


def _where(rows: list[Row], episodes: int, epsilon: float | None) -> list[Row]:
    return [r for r in rows if r["episodes"] == episodes and r["epsilon"] in (epsilon, None)]


def _reconstructions(folder: Path, cells: list[Row]) -> Figure:
    """Draw a test frame of each game beside each encoder's reconstruction, from the first seed."""
    samples = {
        (c["game"], c["encoder"]): np.load(folder / c["folder"] / "sample.npy") for c in cells[::-1]
    }
    frames = {game: sample[0] for (game, _), sample in samples.items()}
    kinds, games = distinct([c for c in cells if "mse" in c], "encoder"), distinct(cells, "game")
    rows = {
        game: [frames[game]]
        + [
            samples[game, k][1] if (game, k) in samples else np.full_like(frames[game], 255)
            for k in kinds
        ]
        for game in games
    }
    return frame_grid(rows, ["frame", *(NAMES[kind] for kind in kinds)])


def _sweeps(summary: list[Row]) -> dict[str, list[Figure]]:
    found: dict[str, list[Figure]] = {}
    for x, fixed in (("epsilon", "episodes"), ("episodes", "epsilon")):
        for value in distinct(summary, fixed) if len(distinct(summary, x)) > 1 else []:
            rows = [row for row in summary if row[fixed] in (value, None)]
            encoded = [row for row in rows if row["encoder"] != "pixels"]
            first = [row for row in encoded if row["method"] == encoded[0]["method"]]
            sizes = (
                [charts.sweep(first, x, "latent_size", "latent size", log=True)] if first else []
            )
            found[f"Against {x}, with {fixed} = {value}"] = [
                *sizes,
                charts.sweep(rows, x, "accuracy", "action accuracy"),
                charts.sweep(rows, x, "normalized", "normalised score"),
                charts.sweep(rows, x, "total_seconds", "total seconds", log=True),
            ]
    return found
