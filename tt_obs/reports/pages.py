"""Filling the HTML templates."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from tt_obs import files


def write_page(path: Path, template: str, **values: Any) -> None:
    """Write a page. Every value is escaped, so names from users' files stay text."""
    files.write_text(path, _environment().get_template(template).render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tt_obs.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["number"] = _number
    return environment


def _number(value: float | None, digits: int = 2) -> str:
    return "n/a" if value is None else f"{value:,.{digits}f}"
