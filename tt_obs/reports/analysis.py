"""The page of `tt-obs analyse`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tt_obs.demos.store import Demos
from tt_obs.encoders.base import Encoder
from tt_obs.evaluation.analysis import Embedding, embed, frames_for, saliency
from tt_obs.evaluation.inspection import SHOWN, spread_times
from tt_obs.evaluation.video import as_rgb
from tt_obs.reports.figures import data_url, frame_grid, png
from tt_obs.reports.pages import write_page

MARK = np.array([0, 60, 200])  # the colour of what is salient
MOST_CLASSES = 20  # more are coloured along a scale


def write_analysis(path: Path, encoder: Encoder, demos: Demos, name: str) -> None:
    """Write the page for the encoder called `name`."""
    embedding, episode = embed(encoder, demos), demos[-1]
    times = spread_times(episode, SHOWN)
    maps = saliency(encoder, frames_for(encoder, episode, times))
    frames = [as_rgb(frame) for frame in episode.frames_at(times)]
    rows = {"frame": frames, "saliency": list(map(_overlay, frames, maps))}
    write_page(
        path,
        "analysis.html",
        name=name,
        encoder=encoder,
        steps=len(embedding.points),
        saliency=data_url(png(frame_grid(rows, [f"step {time}" for time in times]))),
        embedding=data_url(png(_scatters(embedding))),
    )


def _overlay(frame: np.ndarray, values: np.ndarray) -> np.ndarray:
    weight = (values / (values.max() or 1))[..., None]
    pale = 160 + frame.mean(2, keepdims=True) * 95 / 255
    return np.asarray(pale * (1 - weight) + MARK * weight, np.uint8)


def _scatters(embedding: Embedding) -> Figure:
    figure, actions = Figure((9.2, 3.5), layout="constrained"), embedding.actions
    first = "action" if actions.ndim == 1 else "action's first axis"
    labels = {first: actions.reshape(len(actions), -1)[:, 0], "return": embedding.returns}
    labels["episode"] = embedding.episodes
    for axis, (title, values) in zip(figure.subplots(1, 3), labels.items(), strict=True):
        classes, numbers = np.unique(values, return_inverse=True)
        style: dict[str, Any] = {"c": values, "cmap": "viridis"}
        if named := values.dtype.kind != "f" and len(classes) <= MOST_CLASSES:
            size = 10 if len(classes) <= 10 else 20
            style = {"c": numbers, "cmap": f"tab{size}", "vmin": -0.5, "vmax": size - 0.5}
        bar = figure.colorbar(axis.scatter(*embedding.points.T, s=5, **style), location="bottom")
        if named:
            bar.set_ticks(range(len(classes)), labels=list(map(str, classes)), fontsize=7)
            bar.ax.set_xlim(-0.5, len(classes) - 0.5)
        axis.set(title=f"By {title}", xticks=[], yticks=[])
    return figure
