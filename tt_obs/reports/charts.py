"""The paper's charts, from a study's summary."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tt_obs.reports.figures import literal
from tt_obs.reports.tables import PHASES, Row

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#888888", "#cc79a7", "#56b4e9", "#d55e00")
PHASE_COLOURS = ("#332288", "#cc6677", "#88ccee")


def distinct(rows: list[Row], name: str) -> list[Any]:
    """Return the values of a column, in order of appearance."""
    return list(dict.fromkeys(row[name] for row in rows if row[name] is not None))


def bars(rows: list[Row], measure: str, label: str) -> Figure:
    """Draw a measure by game and method, with two standard errors."""
    games, kinds = distinct(rows, "game"), distinct(rows, "method")
    figure = Figure((min(9, 3.3 + 0.9 * len(games)), 3), layout="constrained")
    axis, width = figure.subplots(), 0.8 / len(kinds)
    for index, kind in enumerate(kinds):
        own = [row for row in rows if row["method"] == kind and row[measure] is not None]
        places = [games.index(row["game"]) + (index + 0.5) * width - 0.4 for row in own]
        if not own:
            continue
        values, errors = _with_errors(own, measure)
        axis.bar(places, values, width, yerr=errors, **_style(kinds, kind))
    axis.axhline(0, color="black", linewidth=0.8)
    axis.set_xticks(range(len(games)), map(literal, games), fontsize=8)
    axis.set_ylabel(label)
    return _finished(figure, [axis])


def phase_times(rows: list[Row]) -> Figure:
    """Draw each game's seconds, stacked by phase."""
    figure, panels = _panels(distinct(rows, "game"))
    for game, axis in panels.items():
        own = [row for row in rows if row["game"] == game]
        left = np.zeros(len(own))
        for phase, colour in zip(PHASES, PHASE_COLOURS, strict=True):
            seconds = [row[f"{phase}_seconds"] for row in own]
            axis.barh(
                [row["method"] for row in own],
                seconds,
                left=left,
                color=colour,
                label=phase,
            )
            left = left + seconds
        axis.invert_yaxis()
        axis.set_xlabel("seconds")
    return _finished(figure, list(panels.values()))


def sweep(rows: list[Row], x: str, measure: str, label: str, *, log: bool = False) -> Figure:
    """Draw a measure against epsilon or episodes, a panel for each game."""
    figure, panels = _panels(distinct(rows, "game"))
    for game, axis in panels.items():
        for kind in distinct(rows, "method"):
            own = [
                r
                for r in rows
                if (r["game"], r["method"]) == (game, kind) and r[measure] is not None
            ]
            style = _style(distinct(rows, "method"), kind)
            if own and own[0][x] is None:
                axis.axhline(own[0][measure], linestyle="--", **style)
            elif own := sorted(own, key=lambda row: row[x]):
                axis.errorbar(
                    [row[x] for row in own], *_with_errors(own, measure), fmt="o-", **style
                )
        axis.set(xlabel=x, ylabel=label, yscale="log" if log else "linear")
    return _finished(figure, list(panels.values()))


def _style(methods: list[str], method: str) -> dict[str, Any]:
    return {"color": COLOURS[methods.index(method) % len(COLOURS)], "label": method}


def _with_errors(rows: list[Row], measure: str) -> tuple[list[float], list[float]]:
    return [row[measure] for row in rows], [2 * (row[f"{measure}_se"] or 0) for row in rows]


def _panels(games: list[str]) -> tuple[Figure, dict[str, Axes]]:
    columns = min(len(games), 3)
    lines = math.ceil(len(games) / columns)
    figure = Figure((2.7 * columns + 1.5, 2.2 * lines), layout="constrained")
    panels = {game: figure.add_subplot(lines, columns, i + 1) for i, game in enumerate(games)}
    for game, axis in panels.items():
        axis.set_title(literal(game), fontsize=10)
    return figure, panels


def _finished(figure: Figure, axes: list[Axes]) -> Figure:
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    if axes[0].get_legend_handles_labels()[0]:
        figure.legend(
            *axes[0].get_legend_handles_labels(),
            loc="outside right upper",
            frameon=False,
            fontsize=8,
        )
    return figure
