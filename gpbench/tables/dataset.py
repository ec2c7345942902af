"""From a table and the user's choices to a schema, inputs and a target, with a note on everything that was decided."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.storage import files
from gpbench.tables.options import CompareOptions, TableOptions
from gpbench.tables.reading import RawTable, find_column, open_table
from gpbench.tables.schema import Field, Kind, Role, Schema, codes, identifiers, kinds, totals
from gpbench.tables.schema.cells import Cells, in_one_case, listed
from gpbench.tables.schema.numbers import Mark

FEWEST_ROWS = 3
FEWEST_TO_COMPARE = 10
MOST_CLASSES = 30
MOST_NUMBERED_CLASSES = 10

Values: TypeAlias = Array | pd.Categorical  # floats, or text with "" where it is missing


@dataclass
class Dataset:
    """A table that has been read.

    Attributes
    ----------
    inputs : DataFrame
        Floats, with times in days, and text. It is indexed by the file's row numbers.
    y : array
        Floats, or labels that count from 0.
    target : str
    classes : list of str
        The labels' names, or none for regression.
    schema : Schema
    extras : dict
        The values of the "group" and of the "time", if there are any.
    notes : list of str
    noise : array or None
        The known sd of each row's error, in the target's units.
    """

    inputs: pd.DataFrame
    y: Array
    target: str
    classes: list[str]
    schema: Schema
    extras: dict[str, Array]
    notes: list[str]
    noise: Array | None = None

    @property
    def kinds(self) -> dict[str, Kind]:
        """What each input holds."""
        return {field.name: field.kind for field in self.schema.inputs}

    @property
    def has_named_classes(self) -> bool:
        """Whether the target is text, whose alphabetical order means nothing."""
        return any(field.role == "target" and field.kind == "text" for field in self.schema.fields)

    def fingerprint(self) -> str:
        """A digest of all that a fit depends on."""
        arrays = [pd.util.hash_pandas_object(self.inputs, index=False).to_numpy(), self.y]
        if self.noise is not None:
            arrays.append(self.noise)
        return files.digest([array.tobytes() for array in arrays])


def load(options: TableOptions, frame: pd.DataFrame | None = None) -> Dataset:
    """The data set in the table that the options name, or in this DataFrame."""
    wanted = [options.target] if options.target else []
    as_text = [part.strip() for names in options.categorical for part in (names, *names.split(","))]
    source = options.data if frame is None else frame
    return prepare(open_table(source, options.layout(), wanted, as_text=as_text), options)


def prepare(table: RawTable, options: TableOptions) -> Dataset:
    """The data set in an open table."""
    reading = _Reading(table, options)
    reading.skip_totals()
    reading.read_target()
    reading.read_other_columns()
    if options.finds_codes:
        reading.find_codes()
    return reading.dataset()


def _columns(given: list[str], names: Iterable[str]) -> list[str]:
    """Repeated options, each a name or names with commas between."""
    names = list(names)
    split = [part for each in given for part in ([each] if each in names else each.split(","))]
    return list(dict.fromkeys(find_column(part.strip(), names) for part in split))


class _Reading:
    """The steps from cells to a data set. They share the rows that are still in, and what has been read of them."""

    def __init__(self, table: RawTable, options: TableOptions) -> None:
        self.table = table
        self.options = options
        self.frame = table.whole()
        self.notes = table.notes
        self.missing = options.missing_values
        if self.frame.empty:
            raise InputError("The table is empty.")
        names = self.frame.columns
        if not options.target and not table.targets:
            raise InputError(f"Name the column to predict with --target. The columns are {listed(names, 30)}.")
        self.target = find_column(options.target or table.targets[0], names)
        self.chosen = _columns(options.features, names)
        self.dropped = _columns(options.drop, names)
        self.as_text = _columns(options.categorical, names)
        self.purposes = {role: find_column(name, names) for role, name in options.purposes().items()}
        if self.target in [*self.chosen, *self.purposes.values()]:
            raise InputError(f"The target {self.target!r} can't also be a feature, the group, the time or the noise.")
        if self.purposes.get("noise") in self.chosen:
            raise InputError(f"The --noise column {self.purposes['noise']!r} can't also be a feature.")
        self.fields: dict[str, Field] = {}
        self.values: dict[str, Values] = {}
        self._cells: dict[str, Cells] = {}
        self.decimal = options.decimal or self._decimal_mark()
        self.mark: Mark = self.decimal or "."

    def cells(self, name: str) -> Cells:
        """The column's cells, in the rows that are still in."""
        if name not in self._cells:
            self._cells[name] = Cells.of(self.frame[name], self.missing)
        return self._cells[name]

    def _keep(self, rows: Array) -> None:
        if not rows.all():
            self.frame = self.frame[rows]
            self.values = {name: values[rows] for name, values in self.values.items()}
            self._cells.clear()

    def _is_left_out(self, name: str) -> bool:
        if name == self.target or name in self.purposes.values():
            return False
        if self.chosen:
            return name not in self.chosen or name in self.dropped
        return name in (*self.dropped, *self.table.targets, *self.table.others)

    def _decimal_mark(self) -> Mark | None:
        if self.table.decimal:
            return "," if self.table.decimal == "," else "."
        columns = [self.cells(name) for name in self.frame.columns if name not in (*self.dropped, *self.as_text)]
        return kinds.decimal_mark(columns, self.table.separator)

    def skip_totals(self) -> None:
        """Leave out rows of totals and subtotals."""
        columns = [self.cells(name) for name in self.frame.columns]
        found = totals.find(columns, kinds.as_numbers(self.cells(self.target), self.mark), self.mark, self.frame.index)
        if found.any():
            self.notes.append(f"Skipped rows that are totals of others: {listed(self.frame.index[found].tolist())}.")
        self._keep(~found)

    def _read(self, name: str, role: Role) -> None:
        field = Field(name)
        values: Values | None = None
        if name not in self.as_text:
            field, values = kinds.infer(self.cells(name), self.mark, self.options.dates, self.missing)
        if values is None:
            values = self.cells(name).categories(self.missing)
            values = values if name in self.as_text else in_one_case(name, values, self.notes)
        self.fields[name] = replace(field, role=role)
        self.values[name] = values

    def read_target(self) -> None:
        """Read the target first, so that rows without one have no say in what the other columns hold."""
        self._read(self.target, "target")
        if self.fields[self.target].kind == "date":
            raise InputError(f"The target {self.target!r} holds dates, and regression needs numbers.")
        if self.options.task == "regression":
            kinds.require_measurements(self.fields[self.target], "regression")
        self._keep_rows_with_a_target()

    def _keep_rows_with_a_target(self) -> None:
        known = ~_is_missing(self.values[self.target])
        fewest = FEWEST_TO_COMPARE if isinstance(self.options, CompareOptions) else FEWEST_ROWS
        if known.sum() < fewest:
            other_way = f" (fit takes {FEWEST_ROWS})" if known.sum() >= FEWEST_ROWS else ""
            raise InputError(
                f"Only {known.sum()} rows have a value for {self.target!r}. At least {fewest} are needed{other_way}."
            )
        if not known.all():
            first = self.frame.index[known.argmin()]
            self.notes.append(f"Left out {np.sum(~known):,} rows with no {self.target!r}, the first being row {first}.")
        self._keep(known)

    def _is_id(self, name: str) -> bool:
        if name in (*self.chosen, *self.as_text, *self.purposes.values()):
            return False
        if name in self.table.ids:
            return True
        if not identifiers.is_named_like_an_id(name):
            return False
        return identifiers.is_id(self.cells(name), kinds.as_numbers(self.cells(name), self.mark))

    def read_other_columns(self) -> None:
        """Give each column its role, and read those that have a use."""
        for name in self.frame.columns.drop(self.target):
            is_feature = name in self.chosen if self.chosen else name != self.purposes.get("group")
            if name not in self.dropped and self._is_id(name):
                self.fields[name] = Field(name, "id")
            elif self._is_left_out(name):
                self.fields[name] = Field(name, "unused")
            elif name == self.purposes.get("noise"):
                self._read(name, "noise")
            elif is_feature and name not in self.dropped:
                self._read(name, "input")
            elif name == self.purposes.get("time"):
                self._read(name, "time")
            else:
                self.fields[name] = Field(name, "group")

    def find_codes(self) -> None:
        """Treat numbers that stand for a missing value as missing."""
        numbers = {name: values for name, values in self.values.items() if self.fields[name].kind == "number"}
        for name, found in codes.find(numbers, self.notes).items():
            if found:
                self.fields[name] = replace(self.fields[name], codes=found)
                self.values[name] = np.where(np.isin(numbers[name], found), np.nan, numbers[name])
        self._keep_rows_with_a_target()

    def _set_aside_uninformative_inputs(self) -> None:
        for name, field in self.fields.items():
            if field.role != "input":
                continue
            values = self.values[name]
            if np.all(values == values[0]) or _is_missing(values).all():
                self.fields[name] = replace(field, role="constant")
            elif field.kind == "text" and name not in (*self.chosen, *self.as_text) and identifiers.are_labels(values):
                self.fields[name] = replace(field, role="id")

    def dataset(self) -> Dataset:
        """What has been read."""
        self._set_aside_uninformative_inputs()
        fields = tuple(self.fields[name] for name in self.frame.columns)
        schema = Schema(fields, self.decimal, self.missing, self.options.layout())
        y, classes = _target(self.fields[self.target], self.values[self.target], self.options.task, self.notes)
        if not schema.inputs:
            raise InputError(f"No column that varies is left to predict {self.target!r} from. Choose with --features.")
        self._refuse_ignored_options(schema)
        columns = {}
        for field in schema.inputs:
            dtype = object if field.kind == "text" else float
            columns[field.name] = pd.Series(np.asarray(self.values[field.name]), self.frame.index, dtype, copy=False)
        inputs = pd.DataFrame(columns, copy=False)
        self._remark(schema)
        noise = self._noise(classes)
        if noise is None and not classes:
            self._hint_at_noise(schema, y)
        return Dataset(inputs, y, self.target, classes, schema, self._extras(schema), self.notes, noise)

    def _refuse_ignored_options(self, schema: Schema) -> None:
        if self.options.dates and all(field.kind != "date" for field in schema.fields):
            raise InputError("No column that is used holds dates, so --dates would be ignored. Leave it out.")
        if both := [name for name in self.chosen if name in self.dropped]:
            raise InputError(f"{both[0]!r} is in both --features and --drop. Leave it out of one.")
        if self.target in self.dropped:
            raise InputError(f"{self.target!r} is the target, so --drop would be ignored for it. Leave it out.")
        if unused := [name for name in self.as_text if name in schema.names("unused")]:
            raise InputError(f"{unused[0]!r} isn't used, so --categorical would be ignored for it. Leave it out.")

    def _remark(self, schema: Schema) -> None:
        gaps = [field for field in schema.inputs if _is_missing(self.values[field.name]).any()]
        remarks = {
            "Not used, being IDs or row labels (--features overrides)": schema.names("id"),
            "Not used, being the same in every row": schema.names("constant"),
            "Not used, being other targets": [name for name in schema.names("unused") if name in self.table.targets],
            "Empty cells, merged ones included, are a category of their own": [
                field.name for field in gaps if field.kind == "text"
            ],
            "Missing cells get the training median and a marker column": [
                field.name for field in gaps if field.kind != "text"
            ],
        }
        self.notes += [f"{remark}: {listed(names)}." for remark, names in remarks.items() if names]
        if self.decimal == ",":
            self.notes.append("Numbers were read with decimal commas.")

    def _filled(self, role: str, values: Values) -> Array:
        """The values, which the option of this name needs in every row."""
        empty = _is_missing(values)
        if empty.any():
            row = self.frame.index[empty.argmax()]
            raise InputError(f"Row {row} has no {self.purposes[role]!r}, which --{role} needs. Fill it in.")
        return np.asarray(values)

    def _noise(self, classes: list[str]) -> Array | None:
        if "noise" not in self.purposes:
            return None
        name = self.purposes["noise"]
        if classes:
            raise InputError(f"--noise is for regression, and {self.target!r} holds classes. Add --task regression.")
        kinds.require_measurements(self.fields[name], "--noise")
        sds = self._filled("noise", self.values[name])
        if np.any(sds < 0):
            row = self.frame.index[np.argmax(sds < 0)]
            raise InputError(f"--noise needs standard deviations, but {name!r} is negative in row {row}. Correct it.")
        self.notes.append(f"Took {name!r} as each row's known error, as an sd. Any further noise is learned.")
        return sds

    def _hint_at_noise(self, schema: Schema, y: Array) -> None:
        for field in schema.inputs:
            name = field.name
            if field.kind == "number" and identifiers.seem_to_be_errors(name, self.values[name], self.target, y):
                self.notes.append(f"{name!r} is used as an input. If it holds the target's errors, add --noise {name}.")

    def _extras(self, schema: Schema) -> dict[str, Array]:
        if name := self.purposes.get("time"):
            if self.fields[name].kind == "text":
                raise InputError(f"--time needs a column of dates or numbers, and {name!r} holds text.")
            return {"time": self._filled("time", self.values[name])}
        if name := self.purposes.get("group"):
            groups = self._filled("group", self.cells(name).categories(self.missing))
            return {"group": np.array([group.casefold() for group in groups])}
        if isinstance(self.options, CompareOptions):
            for name in schema.names("id"):
                if identifiers.repeats(self.frame[name]):  # related rows on both sides of a split would leak
                    self.notes.append(f"The ID {name!r} repeats, so it is taken as the --group (--drop overrides).")
                    subjects = zip(self.cells(name).categories(self.missing), self.frame.index)
                    return {"group": np.array([subject or f"row {row}" for subject, row in subjects])}
        return {}


def _is_missing(values: Values) -> Array:
    return values == "" if isinstance(values, pd.Categorical) else np.isnan(values)


def _target(field: Field, values: Values, task: str | None, notes: list[str]) -> tuple[Array, list[str]]:
    """The target as numbers, or as labels with their names."""
    is_text = field.kind == "text"
    count = len(values.unique() if isinstance(values, pd.Categorical) else np.unique(values))
    if count < 2:
        raise InputError(f"The target {field.name!r} is the same in every row, so there is nothing to learn.")
    if task:
        reason = "as asked"
    else:
        reason = f"it has {count:,} different {'labels' if is_text else 'numbers'}"
        two_values = count == 2 and len(values) > FEWEST_ROWS
        few = count <= min(MOST_NUMBERED_CLASSES, len(values) / 5)
        task = "classification" if is_text or two_values or (few and not np.any(values % 1)) else "regression"
    notes.insert(0, f"{task.capitalize()} of {field.name!r} on {len(values):,} rows: {reason} (--task overrides).")
    if task == "regression":
        return values, []
    if count > MOST_CLASSES:
        raise InputError(f"{field.name!r} has {count:,} classes, and the limit is {MOST_CLASSES}. Merge the rare ones.")
    distinct, labels = np.unique(np.asarray(values, dtype=str) if is_text else values, return_inverse=True)
    return labels, distinct.tolist() if is_text else [f"{value:.15g}" for value in distinct]
