"""A study's cells as tables: averaged over seeds, and as CSV."""

import csv
import io
from collections import defaultdict
from math import hypot
from pathlib import Path
from statistics import fmean
from typing import Any

from tt_obs import files
from tt_obs.evaluation.statistics import standard_error
from tt_obs.optimization import PAPER_EPOCHS, PAPER_SETTINGS

Row = dict[str, Any]
PLACE = ("game", "encoder", "recipe", "epsilon", "episodes")
NAMES = {"tt": "TT", "regions": "TT regions", "ae": "AE", "vae": "VAE", "pixels": "no encoding"}
METHODS = {  # EIRLI's ways to use an algorithm, which stand as cells' recipes
    "pretrain": "Cloning after pretraining",
    "joint": "Cloning with joint training",
    "gail": "GAIL after pretraining",
}
PHASES = ("fit", "encode", "train")
MEASURES = ("latent_size", "mse", "psnr", "accuracy", "score", "normalized", "drift")


def summarise(cells: list[Row]) -> list[Row]:
    """Return each measure's mean and standard error over seeds, and the first TT's speed-ups."""
    groups = defaultdict(list)
    for cell in cells:
        if "error" not in cell:
            groups[tuple(cell[name] for name in PLACE)].append(cell | _totals(cell))
    rows = []
    for place, group in groups.items():
        row: Row = dict(zip(PLACE, place, strict=True)) | {"seeds": len(group)}
        row["method"] = method_name(row, cells)
        for name in (*MEASURES, *(f"{part}_seconds" for part in (*PHASES, "total", "projected"))):
            values = [cell[name] for cell in group if cell.get(name) is not None]
            row[name], row[f"{name}_se"] = fmean(values) if values else None, standard_error(values)
        rows.append(row)
    for row in rows:
        trains = [o for o in rows if o["encoder"] in ("tt", "regions") and comparable(row, o)]
        for name in ("total", "projected"):
            own = row[f"{name}_seconds"]
            row[f"{name}_over_tt"] = own / trains[0][f"{name}_seconds"] if own and trains else None
    return rows


def method_name(row: Row, cells: list[Row]) -> str:
    """Name a row's encoder, and its recipe where that tells it from others among `cells`."""
    recipes = {cell["recipe"] for cell in cells} - METHODS.keys()
    named = len(recipes) > 1 or row["recipe"] in METHODS
    return str(NAMES.get(row["encoder"], row["encoder"])) + f", {row['recipe']}" * named


def over_games(rows: list[Row]) -> list[Row]:
    """Return each method's means over the games. Their standard errors are those from seeds."""
    groups, pooled = defaultdict(list), []
    for row in rows:
        groups[row["method"]].append(row)
    for method, group in groups.items():
        pooled.append({"method": method, "games": len(group)})
        for name in ("accuracy", "normalized", "total_seconds"):
            means, errors = ([row[key] for row in group] for key in (name, f"{name}_se"))
            pooled[-1][name] = None if None in means else fmean(means)
            pooled[-1][f"{name}_se"] = None if None in errors else hypot(*errors) / len(group)
    return pooled


def comparable(row: Row, other: Row) -> bool:
    """Say whether two rows differ only in their method. No encoding matches every epsilon."""
    epsilons = {row["epsilon"], other["epsilon"]} - {None}
    return len(epsilons) < 2 and all(row[name] == other[name] for name in ("game", "episodes"))


def write_csv(path: Path, rows: list[Row]) -> None:
    """Write rows, so that a spreadsheet shows their text as text."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    files.write_text(path, buffer.getvalue())


def _inert(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value


def _totals(cell: Row) -> Row:
    """Return the measured seconds, and those extrapolated to the paper's 50 epochs and sweep."""
    fit, encode, train = (cell[f"{phase}_seconds"] for phase in PHASES)
    if cell["recipe"] in METHODS:
        return {"total_seconds": fit + encode + train}
    passes = cell["encoder_passes"]
    scaled_fit = fit * PAPER_EPOCHS * len(PAPER_SETTINGS) / passes if passes else fit
    projected = scaled_fit + encode + train * PAPER_EPOCHS / cell["predictor_epochs"]
    return {"total_seconds": fit + encode + train, "projected_seconds": projected}
