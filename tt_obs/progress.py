"""Progress bars, shown only on a terminal."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int | None, unit: str) -> "tqdm[Any]":
    """Return a bar to `update`; use it as a context manager."""
    options: dict[str, Any] = {} if sys.stderr.isatty() else {"disable": True}
    return tqdm(desc=description, total=total, unit=f" {unit}", leave=False, delay=0.2, **options)
