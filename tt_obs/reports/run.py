"""The report of one run."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from tt_obs.reports.figures import curves, data_url, png
from tt_obs.reports.pages import write_page


def write_run_report(
    path: Path, metrics: dict[str, Any], rows: list[dict[str, Any]], picture: Path, video: Path
) -> None:
    """Write a page from a run's metrics, its tracker's rows, its reconstructions and its video."""
    plots = []
    for phase, x, y in (("fit", "frames", "directions held"), ("train", "epoch", "cross-entropy")):
        lines = defaultdict(list)
        for row in rows:
            if row["event"] == "curve" and row["phase"] == phase:
                for name in sorted(row.keys() - {"time", "event", "phase", "step"}):
                    lines[name].append((row["step"], row[name]))
        plots.append((f"{y} by {x}", data_url(png(curves(lines, x, y)))))
    write_page(
        path,
        "run.html",
        m=metrics,
        plots=plots,
        picture=data_url(picture.read_bytes()),
        video=data_url(video.read_bytes(), "video/mp4"),
    )
