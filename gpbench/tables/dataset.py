"""From a table and the user's choices to inputs and a target, with a note on everything that was decided."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpbench import datasets
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError, unknown
from gpbench.storage import files
from gpbench.tables import uci
from gpbench.tables.cells import Spelling, one_spelling
from gpbench.tables.old_reading import Source, find_column, from_frame, open_table
from gpbench.tables.options import TableOptions

FEWEST_ROWS, MOST_CLASSES = 10, 30
TOTALS = "Row {} looks like a row of totals. Delete it."
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid)|index|rownames|row[ _]?(no|number)?|unnamed:? \d+)|.*[a-z]I[dD]")


@dataclass
class Dataset:
    inputs: pd.DataFrame  # floats, with dates in days, and text
    kinds: dict[str, str]
    y: Array  # floats, or labels that count from 0
    target: str
    classes: list[str]  # empty for regression
    ids: list[str]
    extras: dict[str, Array]  # the group and time columns
    date_orders: dict[str, str]
    notes: list[str]

    def fingerprint(self) -> str:
        return files.digest(
            [pd.util.hash_pandas_object(self.inputs, index=False).to_numpy().tobytes(), self.y.tobytes()]
        )


def listed(names: Any, most: int = 8) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")


def open_data(data: str, wanted: list[str], limited: bool = True) -> tuple[Source, list[str]]:
    """The table, and the targets that it is known to have."""
    if Path(data).exists():
        return open_table(Path(data), wanted, limited), []
    if data.lower() in datasets.TARGETS:
        return from_frame(datasets.load(data.lower())), [datasets.TARGETS[data.lower()]]
    if data.lower().startswith("uci:"):
        if not re.fullmatch(r"[1-9][0-9]{0,5}", data[4:]):
            raise InputError(f"{data!r} needs UCI's number for the data set, as in uci:165.")
        frame, targets = uci.fetch(int(data[4:]))
        return from_frame(frame), targets
    if Path(data).suffix or len(Path(data).parts) > 1:
        raise InputError(f"There is no file {data}. Check the path.")
    raise unknown("file or data set", data, datasets.TARGETS)


def _columns(given: list[str], names: Any) -> list[str]:
    """Repeated options, each a name or names with commas between."""
    split = [part for each in given for part in ([each] if each in names else each.split(","))]
    return list(dict.fromkeys(find_column(part.strip(), names) for part in split))


def load(settings: TableOptions) -> Dataset:
    """The data set in the table that the settings name."""
    source, targets = open_data(settings.data, [settings.target] if settings.target else [])
    return prepare(source, settings, targets)


def prepare(source: Source, settings: TableOptions, targets: Sequence[str] = ()) -> Dataset:
    """The data set in an open table. `targets` are those that it is known to have."""
    cells, notes = source.whole(), source.notes
    if not settings.target and not targets:
        raise InputError(f"Name the column to predict with --target. The columns are {listed(cells.columns, 30)}.")
    target = find_column(settings.target or targets[0], cells.columns)
    if re.fullmatch(r"(grand )?(totals?|sum):?", next((c for c in cells.iloc[-1] if c.strip()), "").strip(), re.I):
        raise InputError(TOTALS.format(cells.index[-1]))
    spelling = Spelling(settings.decimal or ("." if source.typed else None), settings.dates)
    spelling.settle_decimal(cells, source.separator)
    chosen, dropped, as_text = (
        _columns(each, cells.columns) for each in (settings.features, settings.drop, settings.categorical)
    )
    roles = {
        role: find_column(name, cells.columns) for role in ("group", "time") if (name := getattr(settings, role, None))
    }
    if target in [*chosen, *roles.values()]:
        raise InputError(f"The target {target!r} can't also be a feature, the group or the time.")

    y, classes, known = _target(cells[target], spelling, settings.task, target in as_text, notes)
    cells, inputs, kinds, ids, unused = cells[known], {}, {}, [], []
    left_out = {target, *dropped, *([] if chosen else [*targets, roles.get("group")])}
    for name in (name for name in cells.columns if name not in left_out):
        named_id = name not in (*chosen, *as_text, roles.get("time")) and _is_id(cells[name])
        if named_id:
            ids.append(name)
        elif name in chosen or not chosen:
            kind = "text" if name in as_text else spelling.kind(cells[name])
            values = spelling.values(cells[name], kind)
            values = one_spelling(name, values, notes) if kind == "text" and name not in as_text else values
            distinct = pd.Series(values).nunique(dropna=False)
            if kind == "text" and distinct > max(20, 0.9 * len(values)) and name not in (*chosen, *as_text):
                ids.append(name)
            elif distinct == 1:
                unused.append(name)
            else:
                inputs[name], kinds[name] = values, kind
    if not inputs:
        raise InputError(f"No column that varies is left to predict {target!r} from. Choose some with --features.")
    frame = pd.DataFrame(inputs, index=cells.index)
    others = [name for name in targets if name != target and name not in chosen]
    texts = [name for name in kinds if kinds[name] == "text"]
    remarks = {
        "Not used, being IDs or row labels (--features overrides)": ids,
        "Not used, being the same in every row": unused,
        "Not used, being other targets": others,
        "Dates, counted in days": [name for name in kinds if kinds[name] == "date"],
        "Categories, of which rare and unseen ones share a baseline": texts,
        "Empty cells, merged ones included, are a category of their own": [n for n in texts if "" in inputs[n]],
        "Missing cells get the training median and a marker column": frame.columns[frame.isna().any()],
    }
    notes += [f"{remark}: {listed(names)}." for remark, names in remarks.items() if len(names)]
    if spelling.decimal == ",":
        notes.append("Numbers were read with decimal commas.")
    extras = {role: _role(role, cells[name], spelling) for role, name in roles.items()}
    repeating = [name for name in ids if FEWEST_ROWS <= cells[name].nunique() < 0.9 * len(cells)]
    if repeating and not roles and hasattr(settings, "group"):  # related rows on both sides of a split would leak
        extras["group"] = np.array([text.strip() or f"row {row}" for row, text in cells[repeating[0]].items()])
        notes.append(f"The ID {repeating[0]!r} repeats, so it is taken as the --group (--drop overrides).")
    ids += [roles["group"]] if "group" in roles and roles["group"] not in kinds else []
    return Dataset(frame, kinds, y, target, classes, ids, extras, spelling.orders, notes)


def _is_id(cells: pd.Series) -> bool:
    """By its name. A column without one is an ID only if it holds no fractions, dates or repeats."""
    if str(cells.name).lower().startswith("unnamed"):
        return cells.is_unique and bool(cells.str.fullmatch(r"\s*\d+\s*").all())
    return bool(ID_NAME.fullmatch(str(cells.name)))


def _role(role: str, cells: pd.Series, spelling: Spelling) -> Array:
    kind = "text" if role == "group" else spelling.kind(cells)
    if role == "time" and kind == "text":
        raise InputError(f"--time needs a column of dates or numbers, and {cells.name!r} holds text.")
    values = spelling.values(cells, kind)
    if (empty := values == "" if kind == "text" else np.isnan(values)).any():
        raise InputError(f"Row {cells.index[empty.argmax()]} has no {cells.name!r}, which --{role} needs. Fill it in.")
    return np.array([text.casefold() for text in values]) if kind == "text" else values


def _target(
    cells: pd.Series, spelling: Spelling, task: str | None, as_text: bool, notes: list[str]
) -> tuple[Array, list[str], Array]:
    """The target where it is known, its classes if it has any, and which rows those are."""
    name, kind = cells.name, "text" if as_text else spelling.kind(cells)
    if kind == "date" or (kind == "text" and task == "regression"):
        raise InputError(f"The target {name!r} holds {kind}{'s' * (kind == 'date')}, and regression needs numbers.")
    values = spelling.values(cells, kind)
    known = values != "" if kind == "text" else ~np.isnan(values)
    if known.sum() < FEWEST_ROWS:
        raise InputError(f"Only {known.sum()} rows have a value for {name!r}. At least {FEWEST_ROWS} are needed.")
    values = one_spelling(name, values[known], notes) if kind == "text" and not as_text else values[known]
    distinct, labels = np.unique(values.astype(str) if kind == "text" else values, return_inverse=True)
    if len(distinct) < 2:
        raise InputError(f"The target {name!r} is the same in every row, so there is nothing to learn.")
    few = kind == "text" or len(distinct) == 2 or (len(distinct) <= min(10, len(values) / 5) and not np.any(values % 1))
    reason = "as asked" if task else f"it has {len(distinct):,} different {'labels' if kind == 'text' else 'numbers'}"
    task = task or ("classification" if few else "regression")
    notes.insert(0, f"{task.capitalize()} of {name!r} on {len(values):,} rows: {reason} (--task overrides).")
    if not known.all():
        notes.append(
            f"Left out {np.sum(~known):,} rows with no {name!r}, the first being row {cells.index[known.argmin()]}."
        )
    if task == "regression":
        if np.isclose(values[-1], values[:-1].sum(), 1e-6, 0) and abs(values[-1]) > 3 * np.median(np.abs(values)):
            raise InputError(TOTALS.format(cells.index[known][-1]))
        return values, [], known
    if len(distinct) > MOST_CLASSES:
        raise InputError(
            f"{name!r} has {len(distinct):,} classes, and the limit is {MOST_CLASSES}. Merge the rare ones."
        )
    classes = distinct.tolist() if kind == "text" else [f"{value:.15g}" for value in distinct]
    return labels, classes, known
