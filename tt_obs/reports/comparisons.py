"""A study's scores in the layout of EIRLI's Tables 4 to 6."""

from collections import defaultdict
from itertools import product
from statistics import fmean, stdev

from tt_obs.evaluation.statistics import welch_greater
from tt_obs.reports.charts import distinct
from tt_obs.reports.tables import METHODS, Row, method_name

BASELINE = "augmented"
SIGNIFICANT = 0.05


def compare(cells: list[Row]) -> list[Row]:
    """Return an entry for each table, task and column, tested against the augmented baseline.

    Each of `METHODS` has a table. Cells of ordinary recipes, such as TT's, are columns of all.
    """
    cells, entries = [cell for cell in cells if "error" not in cell], []
    ordinary = [cell for cell in cells if cell["recipe"] not in METHODS]
    places = product(METHODS, distinct(cells, "episodes"), distinct(cells, "game"))
    for (table, episodes, game), measure in product(places, ("score", "test_score")):
        columns = defaultdict(list)
        for cell in [cell for cell in cells if cell["recipe"] == table] + ordinary:
            if (cell["game"], cell["episodes"]) == (game, episodes) and measure in cell:
                columns[_column(cell, ordinary)].append(cell[measure])
        if not (baseline := columns.get(BASELINE)):
            continue
        task = game + ", test" * (measure == "test_score")
        for column, scores in columns.items():
            p = None if column == BASELINE else welch_greater(scores, baseline)
            spread = stdev(scores) if len(scores) > 1 else None
            entries.append(
                {"table": table, "episodes": episodes, "task": task, "column": column}
                | {"seeds": len(scores), "mean": fmean(scores), "deviation": spread, "p": p}
                | {"higher": fmean(scores) > fmean(baseline)}
                | {"significant": p is not None and p < SIGNIFICANT}
            )
    return entries


def laid_out(entries: list[Row]) -> list[Row]:
    """Return each table's title and columns, and for each task its entries in their order."""
    tables = []
    for table, episodes in product(distinct(entries, "table"), distinct(entries, "episodes")):
        own = [e for e in entries if (e["table"], e["episodes"]) == (table, episodes)]
        found, columns = {(e["task"], e["column"]): e for e in own}, distinct(own, "column")
        rows = {t: [found.get((t, column)) for column in columns] for t in distinct(own, "task")}
        title = f"{METHODS[table]}, from {episodes} episodes"
        tables.append({"title": title, "columns": columns, "rows": rows})
    return tables


def _column(cell: Row, ordinary: list[Row]) -> str:
    if cell["recipe"] in METHODS:
        return str(cell["encoder"])
    several = cell["epsilon"] and len(distinct(ordinary, "epsilon")) > 1
    return method_name(cell, ordinary) + (f", epsilon {cell['epsilon']:g}" if several else "")
