"""The report of one run."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from tt_obs.evaluation.drift import EVERY
from tt_obs.reports.figures import curves, data_url, png
from tt_obs.reports.pages import write_page


def write_run_report(
    path: Path, metrics: dict[str, Any], rows: list[dict[str, Any]], picture: Path, video: Path
) -> None:
    """Write a page from a run's metrics, its tracker's rows, its reconstructions and its video."""
    plots = []
    for phase, x, y in (("fit", "frames", "directions held"), ("train", "epoch", "loss")):
        lines = defaultdict(list)
        for row in rows:
            if row["event"] == "curve" and row["phase"] == phase:
                for name in sorted(row.keys() - {"time", "event", "phase", "step"}):
                    lines[name].append((row["step"], row[name]))
        if lines:
            plots.append((f"{y} by {x}", data_url(png(curves(lines, x, y)))))
    drift = metrics["score"]["drift"]
    write_page(
        path,
        "run.html",
        m=metrics,
        plots=plots,
        drift=drift,
        drift_plot=drift and _drift_plot(drift),
        picture=data_url(picture.read_bytes()),
        video=data_url(video.read_bytes(), "video/mp4"),
    )


def _drift_plot(drift: dict[str, Any]) -> str:
    errors = [(EVERY * index, error) for index, error in enumerate(drift["first_game"])]
    limit = [(errors[end][0], 2 * drift["known"]) for end in (0, -1)]
    lines = {"first game": errors, "new to the encoder above this": limit}
    return data_url(png(curves(lines, "step", "relative error")))
