"""Sources whose columns already have names and types: DataFrames and Parquet files."""

from collections.abc import Iterable, Iterator
from typing import IO

import pandas as pd

from gpbench.errors import InputError
from gpbench.tables.reading import limits
from gpbench.tables.reading.names import unique_names
from gpbench.tables.reading.raw import RawTable
from gpbench.tables.reading.rows import Request


def read_frame(frame: pd.DataFrame, request: Request) -> RawTable:
    """A DataFrame's columns, in one block."""
    return _table([frame], frame.columns, request)


def read_parquet(file: IO[bytes], name: str, request: Request) -> RawTable:
    """A Parquet file's columns, among them any named index that pandas stored."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(f"{name} is a Parquet file, which needs: pip install 'gpbench[parquet]'") from None
    damaged = InputError(f"{name} is not a readable Parquet file. Write it again, or save it as CSV.")
    try:
        stored = parquet.ParquetFile(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise damaged from error
    if request.limited:
        limits.check_rows(stored.metadata.num_rows)
    if not stored.metadata.num_rows:
        raise InputError(f"{name} has no rows.")
    fields = [field for field in stored.schema_arrow if not field.name.startswith("__index_level_")]
    columns = [field.name for field in fields if not pyarrow.types.is_nested(field.type)]

    def frames() -> Iterator[pd.DataFrame]:
        try:
            for batch in stored.iter_batches(limits.BLOCK_ROWS, columns=columns):
                yield batch.to_pandas(ignore_metadata=True)
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged from error

    table = _table(frames(), columns, request)
    if nested := [field.name for field in fields if field.name not in columns]:
        table.notes.append(f"Not read, being lists or records: {', '.join(map(repr, nested))}.")
    return table


def _table(frames: Iterable[pd.DataFrame], header: Iterable[object], request: Request) -> RawTable:
    notes: list[str] = []
    names = unique_names(header, request.wanted, notes)
    if request.limited:
        limits.check_columns(len(names))

    def blocks() -> Iterator[pd.DataFrame]:
        first = 2  # a spreadsheet would show the names in row 1
        for frame in frames:
            yield frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(first, first + len(frame)))
            first += len(frame)

    return RawTable(blocks(), notes=notes)
