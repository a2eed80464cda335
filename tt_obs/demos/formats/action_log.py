"""Action logs in CSV or JSON Lines, as programs, people and spreadsheets write them."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs.demos.formats.source import LARGEST_COLUMN, first_gap

LOGS = (".csv", ".tsv", ".jsonl", ".ndjson")
INDEX_NAMES = ("frame", "frameid", "frameindex", "step")
_ACTION = re.compile(r"actions?(\d*)")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "-", "?")
_TRUTH = {"true": 1.0, "false": 0.0}

Row = tuple[int, dict[str, Any]]  # a line's number, and its cells by column


@dataclass(frozen=True)
class ActionLog:
    """A log's actions and rewards, with `Take`'s meaning."""

    actions: np.ndarray
    rewards: np.ndarray | None
    doubt: str | None


def read_log(path: Path) -> ActionLog:
    """Read a log with a row for each frame.

    It has an `action` column of numbers, names or lists, or else `action_0`, `action_1` and so on.
    A `reward` column is kept, and a `frame` or `step` column puts the rows in order.
    """
    if path.stat().st_size > LARGEST_COLUMN:
        raise ValueError(f"Expected at most {LARGEST_COLUMN:,} bytes in {path}. Split the episode.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = path.suffix.lower() in (".csv", ".tsv")
        rows = list(_table_rows(text) if table else _json_rows(text))
        return _interpret(rows, check_gaps=table)
    except UnicodeDecodeError as error:
        raise ValueError(f"Expected UTF-8 text in {path}, got {error}. Save it so.") from error
    except (ValueError, csv.Error, RecursionError) as error:
        raise ValueError(f"In {path}: {error}") from error


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _table_rows(text: str) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    start, delimiter = _header(lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    names = [_key(cell) for cell in next(reader)]
    for name in {name for name in names if names.count(name) > 1 and _ACTION.fullmatch(name)}:
        raise ValueError(f"Expected one {name} column, got several. Rename the others.")
    for cells in reader:
        line = start + reader.line_num
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ValueError(
                f"Expected {len(names)} cells on line {line}, as in the header, got {len(cells)}. "
                "Put quotes around a value with a comma."
            )
        empty = not any(cell.strip() for cell in cells) or cells[0].startswith("# ")
        if not empty and list(map(_key, cells)) != names:  # joined files repeat their header
            yield line, dict(zip(names, cells + [""] * len(names), strict=False))


def _header(lines: list[str]) -> tuple[int, str]:
    """Return the header's place and its delimiter. Lines above it are titles."""
    found = []
    for number, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            names = [_key(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if any(map(_ACTION.fullmatch, names)):  # a title can be "Actions" too
                found.append((sum(map(bool, names)), -number, delimiter))
    if not found:
        raise ValueError(
            f"Expected a header with an action column, got {''.join(lines[:1]).strip()[:80]!r}. "
            "Name the column action."
        )
    _, number, delimiter = max(found, key=lambda entry: entry[:2])
    return -number, delimiter


def _json_rows(text: str) -> Iterator[Row]:
    for line, content in enumerate(text.split("\n"), 1):
        if content.strip():
            try:
                yield line, {_key(name): value for name, value in json.loads(content).items()}
            except (ValueError, AttributeError) as error:
                raise ValueError(
                    f"Expected one JSON object on line {line}, got {content[:80]!r}."
                ) from error


def _interpret(rows: list[Row], *, check_gaps: bool) -> ActionLog:
    names = {name for _, cells in rows for name in cells}
    axes = sorted((int(m[1] or -1), m[0]) for m in map(_ACTION.fullmatch, names) if m)
    if not axes:
        raise ValueError("Expected rows with an action, got none. Add a row for each frame.")
    columns = [name for _, name in (axes[:1] if axes[0][0] < 0 else axes)]
    index = next((name for name in INDEX_NAMES if name in names), None)
    rows = _in_order(rows, index) if index else rows
    if len(rows) > 1 and all(_is_missing(rows[-1][1].get(name)) for name in columns):
        rows = rows[:-1]  # the last frame needs no action
    actions = [[x for n in columns for x in _action(cells.get(n), line)] for line, cells in rows]
    shapes = [(len(action), isinstance(action[0], str)) for action in actions]
    for (line, _), action, shape in zip(rows, actions, shapes, strict=True):
        if shape != shapes[0] or (shape[1] and shape[0] > 1):
            raise ValueError(
                f"Expected an action like line {rows[0][0]}'s {actions[0]} on line {line}, got "
                f"{action}. Use one name, or one number an axis, on every line."
            )
    reward = next((name for name in ("reward", "rewards") if name in names), None)
    rewards = [_reward(cells.get(reward), line) for line, cells in rows] if reward else None
    skipped = rows[-1][0] - rows[0][0] + 1 - len(rows)
    doubt = None
    if check_gaps and len(names) == 1 and skipped == 1:
        doubt = "its log has one empty row, which may be a missing action. Fill it in or delete it"
    return ActionLog(np.array(actions), None if rewards is None else np.array(rewards), doubt)


def _in_order(rows: list[Row], index: str) -> list[Row]:
    numbers = np.array([_index(cells.get(index), line, index) for line, cells in rows])
    order = np.argsort(numbers, kind="stable")
    if (gap := first_gap(numbers[order])) is not None:
        before, after = order[gap : gap + 2]
        raise ValueError(
            f"Expected a row for each frame, got {index} {numbers[after]:g} on line "
            f"{rows[after][0]} next after {numbers[before]:g}. Add or remove rows."
        )
    return [rows[place] for place in order]


def _index(cell: Any, line: int, name: str) -> float:
    """Return a frame's number, which is whole: any separator in it groups thousands."""
    digits = re.sub(r"[,.'\s](?=\d{3}(\D|$))", "", str(cell).strip())
    if (number := _number(digits, line)) is None:
        raise ValueError(f"Expected a {name} number on line {line}, got {cell!r}. Mend the row.")
    return number


def _action(cell: Any, line: int) -> list[Any]:
    if _is_missing(cell):
        raise ValueError(f"Expected an action on line {line}, got {cell!r}. Fill it in.")
    if (number := _number(cell, line)) is not None:
        return [number]
    text = json.dumps(cell) if isinstance(cell, list) else str(cell).strip()
    numbers = [_number(part, line) for part in re.findall(r"[^][()\s,;]+", text)]
    if numbers and None not in numbers:
        return numbers
    if isinstance(cell, dict) or len(text) > 200:
        raise ValueError(f"Expected a number, a name or a list on line {line}, got {text[:80]!r}.")
    return [" ".join(text.split())]


def _reward(cell: Any, line: int) -> float:
    number = 0.0 if _is_missing(cell) else _number(cell, line)
    if number is None:
        raise ValueError(f"Expected a reward on line {line}, got {cell!r}. Write a plain number.")
    return number


def _is_missing(cell: Any) -> bool:
    return cell is None or str(cell).strip().lower() in _MISSING


def _number(cell: Any, line: int) -> float | None:
    text = str(cell).strip().lower().replace("\N{MINUS SIGN}", "-")
    if _THOUSANDS.fullmatch(text):
        raise ValueError(
            f"Expected a plain number on line {line}, got {text}, whose comma may mark thousands "
            "or decimals. Save the numbers with a decimal point and no grouping."
        )
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _TRUTH.get(text)
