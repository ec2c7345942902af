"""A table of rows to predict, opened and read as the training table was unless the user says otherwise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from gpbench.errors import InputError
from gpbench.tables.options import PredictOptions
from gpbench.tables.reading import Layout, RawTable, key, open_table
from gpbench.tables.reading.opening import STANDARD_INPUT
from gpbench.tables.schema import Field, Schema

BLOCK_ROWS = 200_000  # some models have a cost for each call
BLOCK_CELLS = 10**7


@dataclass(frozen=True)
class Block:
    """Some new rows: their cells as they came, and the model's inputs and any known errors as they were read."""

    cells: pd.DataFrame
    values: pd.DataFrame


def read_blocks(
    source: str | Path | pd.DataFrame, schema: Schema, reading: PredictOptions, verbatim: bool, notes: list[str]
) -> Iterator[Block]:
    """Every row, blank ones included. `verbatim` keeps all the cells as written, and not just IDs and categories."""
    if reading.dates and all(field.kind != "date" for field in schema.inputs):
        raise InputError("The model has no column of dates, so --dates would be ignored. Leave it out.")
    table, has_header = _opened(source, schema, reading, verbatim)
    schema = _with_missing(schema, reading)
    for cells in _gathered(table.blocks):
        if not has_header:
            cells = cells.set_axis(_names_by_position(schema, cells.shape[1]), axis="columns")
        schema = schema.adapted(cells, reading.decimal, reading.dates)
        yield Block(cells, schema.read(cells, reading.decimal, reading.dates, fields=_to_read(schema, cells.columns)))
    notes += table.notes


def _with_missing(schema: Schema, reading: PredictOptions) -> Schema:
    """The schema with further codes for a missing value, or on request without those that training guessed."""
    if not reading.finds_codes:
        schema = replace(schema, fields=tuple(replace(field, codes=()) for field in schema.fields))
    return replace(schema, missing=(*schema.missing, *reading.missing_values))


def _opened(
    source: str | Path | pd.DataFrame, schema: Schema, reading: PredictOptions, verbatim: bool
) -> tuple[RawTable, bool]:
    """The table, and whether its columns have names of their own."""
    as_text = verbatim or [field.name for field in schema.fields if field.kind == "text" or field.role == "id"]
    opened = partial(
        open_table, source, wanted=schema.names("input"), keep_blank_rows=True, limited=False, as_text=as_text
    )
    if isinstance(source, pd.DataFrame):
        is_numbered = source.columns.equals(pd.RangeIndex(source.shape[1]))
        return opened(Layout()), schema.layout.header or not is_numbered
    usual = schema.layout
    given = reading.layout()
    header = reading.header or (usual.header and given.header)
    inherited = Layout(header, given.sheet or usual.sheet, given.encoding or usual.encoding)
    # Training's sheet, encoding or lack of a header may not apply to this kind of file.
    layouts = [inherited] if str(source) == STANDARD_INPUT else [inherited, replace(given, header=header), given]
    errors = []
    for layout in dict.fromkeys(layouts):
        try:
            return opened(layout), layout.header
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _gathered(blocks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The reader's blocks, joined into larger ones."""
    waiting: list[pd.DataFrame] = []
    for block in blocks:
        waiting.append(block)
        rows = sum(map(len, waiting))
        if rows >= BLOCK_ROWS or rows * block.shape[1] >= BLOCK_CELLS:
            yield pd.concat(waiting)
            waiting = []
    if any(map(len, waiting)):
        yield pd.concat(waiting)


def _names_by_position(schema: Schema, count: int) -> list[str]:
    """Without a header, the columns are the training table's, or those less the target, or just the inputs."""
    choices = [schema.names("input")]
    if targets := schema.names("target"):  # a schema without one lists only some of the table's columns
        every = [field.name for field in schema.fields]
        choices += [every, [name for name in every if name not in targets]]
    for names in choices:
        if len(names) == count:
            return names
    counts = " or ".join(map(str, sorted({len(names) for names in choices})))
    raise InputError(f"Without a header the model needs {counts} columns, and the table has {count}. Name its columns.")


def _to_read(schema: Schema, names: Iterable[str]) -> list[Field]:
    present = {key(name) for name in names}
    return schema.inputs + [field for field in schema.fields if field.role == "noise" and key(field.name) in present]
