"""From a file, standard input, a DataFrame or a data set's name to a `RawTable`."""

from gpbench.tables.reading.names import find_column, key
from gpbench.tables.reading.opening import open_table
from gpbench.tables.reading.raw import Layout, RawTable

__all__ = ["Layout", "RawTable", "find_column", "key", "open_table"]
