"""Which reader a source needs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gpbench import datasets
from gpbench.tables import old_reading
from gpbench.tables.reading.names import unique_names
from gpbench.tables.reading.raw import Layout, RawTable


def open_table(
    source: str | Path | pd.DataFrame,
    layout: Layout,
    wanted: Sequence[str] = (),
    *,
    keep_blank_rows: bool = False,
    limited: bool = True,
    as_text: Sequence[str] | bool = (),
) -> RawTable:
    """Open a table. `as_text` names the columns that must stay as written, or is True for all."""
    if isinstance(source, pd.DataFrame):
        frame = source.set_axis(unique_names(source.columns, wanted, []), axis=1)
        return RawTable(iter([frame.set_axis(range(2, len(frame) + 2))]))
    if str(source) in datasets.TARGETS:
        table = open_table(datasets.load(str(source)), layout)
        table.targets = [datasets.TARGETS[str(source)]]
        return table
    old = old_reading.open_table(Path(source), wanted, limited)
    return RawTable(old.blocks, old.separator, old.notes)
