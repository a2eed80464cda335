"""Figures that reports share."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from tt_obs.evaluation.video import as_rgb

DPI = 110


def png(figure: Figure) -> bytes:
    """Render a figure."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DPI)
    return buffer.getvalue()


def data_url(content: bytes, media_type: str = "image/png") -> str:
    """Return a URL that holds `content` itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def frame_grid(rows: Mapping[str, Sequence[np.ndarray]], titles: Sequence[str] = ()) -> Figure:
    """Draw a labelled row of frames for each entry of `rows`."""
    first = next(iter(rows.values()))
    height, width, _ = as_rgb(first[0]).shape
    size = 1.75 * len(first) + 0.4, 1.75 * height / width * len(rows) + 0.3
    figure = Figure(size, layout="constrained")
    grid = figure.subplots(len(rows), len(first), squeeze=False)
    for axes, (label, frames) in zip(grid, rows.items(), strict=True):
        axes[0].set_ylabel(literal(label))
        for axis, frame in zip(axes, frames, strict=True):
            axis.imshow(as_rgb(frame))
            axis.set(xticks=[], yticks=[])
    for axis, title in zip(grid[0], titles, strict=False):
        axis.set_title(literal(title), fontsize=9)
    return figure


def curves(lines: Mapping[str, Sequence[tuple[float, float]]], x: str, y: str) -> Figure:
    """Draw one line for each entry of `lines`."""
    figure = Figure((4.4, 3.0), layout="constrained")
    axis = figure.subplots()
    for label, points in lines.items():
        axis.plot(*zip(*points, strict=True), marker=".", label=literal(label))
    axis.set(xlabel=x, ylabel=y)
    axis.set_ylim(bottom=0)
    axis.locator_params(axis="x", nbins=5, integer=True)
    axis.spines[["top", "right"]].set_visible(False)
    if len(lines) > 1:
        axis.legend(fontsize=7, frameon=False)
    return figure
