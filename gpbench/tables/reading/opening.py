"""Which reader a source needs, and the plain bytes of a file that is compressed or piped."""

import lzma
import re
import sys
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import pandas as pd
from pandas.io.common import get_handle, infer_compression

from gpbench import datasets
from gpbench.errors import InputError, unknown
from gpbench.tables import uci
from gpbench.tables.reading import limits
from gpbench.tables.reading.frames import read_frame, read_parquet
from gpbench.tables.reading.names import tidy
from gpbench.tables.reading.raw import Layout, RawTable
from gpbench.tables.reading.rows import Request
from gpbench.tables.reading.text import read_text
from gpbench.tables.reading.workbooks import read_workbook

STANDARD_INPUT = "-"
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "xz"}
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
UNPACKING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, ImportError)
ARCHIVE_ERRORS = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def open_table(
    source: str | Path | pd.DataFrame,
    layout: Layout,
    wanted: Sequence[str] = (),
    *,
    keep_blank_rows: bool = False,
    limited: bool = True,
    as_text: Sequence[str] | bool = (),
) -> RawTable:
    """Find a table's columns and rows.

    Parameters
    ----------
    source : str, Path or DataFrame
        A text file, workbook or Parquet file, compressed or not; "-" for standard input; an embedded data set's
        name; or "uci:ID".
    layout : Layout
        What the user has said about the file.
    wanted : sequence of str
        Names that should be among the columns. They help to tell the header from a title, and sheet from sheet.
    keep_blank_rows : bool
        Whether blank rows are rows, so that an output lines up with them. Empty lines at the end never are.
    limited : bool
        Whether to refuse a table that is too large to train on.
    as_text : sequence of str, or True for all
        The columns of a text file that must stay as written, however long it is.

    Returns
    -------
    RawTable
    """
    request = Request(layout, wanted, keep_blank_rows, limited, as_text)
    if isinstance(source, pd.DataFrame):
        table = read_frame(source, request)
    elif str(source) == STANDARD_INPUT or Path(source).exists():
        table = _read_file(Path(source), request)
    else:
        _check_options(layout, str(source))
        table = _read_named(str(source), request)
    if limited:
        table.blocks = limits.counted(table.blocks)
    return table


def _read_named(name: str, request: Request) -> RawTable:
    if name.lower() in datasets.TARGETS:
        table = read_frame(datasets.load(name.lower()), request)
        table.targets = [datasets.TARGETS[name.lower()]]
        return table
    if name.lower().startswith("uci:"):
        if not re.fullmatch(r"[1-9][0-9]{0,5}", name[4:]):
            raise InputError(f"{name!r} needs UCI's number for the data set, as in uci:165.")
        fetched = uci.fetch(int(name[4:]))
        table = read_frame(fetched.table, request)
        table.targets = [tidy(column) for column in fetched.columns("Target")]
        table.ids = [tidy(column) for column in fetched.columns("ID")]
        table.others = [tidy(column) for column in fetched.columns("Other")]
        return table
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise InputError(f"There is no file {name}. Check the path.")
    raise unknown("file or data set", name, datasets.TARGETS)


def _read_file(path: Path, request: Request) -> RawTable:
    """The file's first bytes say what it is, since names mislead and standard input has none."""
    name = "Standard input" if str(path) == STANDARD_INPUT else path.name
    with ExitStack() as files:
        try:
            file = _plain_file(path, name, request.limited, files)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        start = _start(file)
        if start.startswith(b"PAR1"):
            _check_options(request.layout, name)
            table = read_parquet(file, name, request)
        elif start.startswith(WORKBOOK_STARTS) or path.suffix.lower() in (".xlsx", ".xlsm", ".ods"):
            _check_options(request.layout, name, "--no-header", "--sheet")
            table = read_workbook(file, name, request)
        else:
            _check_options(request.layout, name, "--no-header", "--encoding")
            table = read_text(file, name, request, files)
        weakref.finalize(table.blocks, files.pop_all().close)
    return table


def _check_options(layout: Layout, name: str, *usable: str) -> None:
    given = {"--no-header": not layout.header, "--sheet": layout.sheet, "--encoding": layout.encoding}
    for option, value in given.items():
        if value and option not in usable:
            raise InputError(f"{option} doesn't apply to {name}. Leave it out.")


def _plain_file(path: Path, name: str, limited: bool, files: ExitStack) -> IO[bytes]:
    """The unpacked bytes, in a file that can be read twice."""
    file: IO[bytes]
    if str(path) == STANDARD_INPUT:
        file = _copied(sys.stdin.buffer, limited, files)
    elif path.is_file():
        if limited:
            limits.check_bytes(path.stat().st_size)
        file = files.enter_context(path.open("rb"))
    else:
        file = _copied(files.enter_context(path.open("rb")), limited, files)
    start = _start(file)
    by_content = next((method for magic, method in COMPRESSIONS.items() if start.startswith(magic)), None)
    compression = infer_compression(path.name, "infer") or by_content
    if not compression:
        return file
    try:
        with get_handle(file, "rb", compression=compression, is_text=False) as unpacked:
            return _copied(unpacked.handle, limited, files)
    except InputError:
        raise
    except UNPACKING_ERRORS + ARCHIVE_ERRORS as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(f"Cannot unpack {name}: {reason}. Unpack it yourself, and name the table's file.") from error


def _copied(stream: IO[bytes], limited: bool, files: ExitStack) -> IO[bytes]:
    copy = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while chunk := stream.read(2**16):
        copy.write(chunk)
        if limited:
            limits.check_bytes(copy.tell())
    copy.seek(0)
    return copy


def _start(file: IO[bytes]) -> bytes:
    start = file.read(8)
    file.seek(0)
    return start
