"""The page of `tt-obs inspect`."""

from pathlib import Path

import numpy as np

from tt_obs.evaluation.inspection import Example, Inspection
from tt_obs.reports.figures import data_url, frame_grid, png
from tt_obs.reports.pages import write_page


def write_inspection(path: Path, inspection: Inspection, name: str) -> None:
    """Write the page for the encoder called `name`."""
    write_page(
        path,
        "inspection.html",
        name=name,
        encoder=inspection.encoder,
        errors=inspection.errors,
        typical=_picture(inspection.typical),
        worst=_picture(inspection.worst),
    )


def _picture(examples: list[Example]) -> str:
    rows = {
        "frame": [x.frame for x in examples],
        "reconstruction": [x.reconstruction for x in examples],
        "error, doubled": [2 * np.abs(x.reconstruction - x.frame) for x in examples],
    }
    return data_url(
        png(frame_grid(rows, [f"episode {x.episode}, step {x.time}" for x in examples]))
    )
