"""How much is read at a time, and how much is refused."""

from collections.abc import Iterator

import pandas as pd

from gpbench.errors import InputError

BLOCK_ROWS = 20_000
MOST_BYTES = 500 * 10**6
MOST_ROWS = 2_000_000
MOST_COLUMNS = 1000


def check_bytes(size: int) -> None:
    """Refuse a file that is too large, once unpacked."""
    if size > MOST_BYTES:
        raise InputError(f"The table takes over {MOST_BYTES // 10**6} MB, the limit. Use a sample of it.")


def check_rows(count: int) -> None:
    """Refuse a table that is too long."""
    if count > MOST_ROWS:
        raise InputError(f"The table has over {MOST_ROWS:,} rows, the limit. Use a sample of it.")


def check_columns(count: int) -> None:
    """Refuse a table that is too wide."""
    if count > MOST_COLUMNS:
        raise InputError(f"The table has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


def counted(blocks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The same blocks, until they have too many rows."""
    count = 0
    for block in blocks:
        count += len(block)
        check_rows(count)
        yield block
