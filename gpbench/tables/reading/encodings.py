"""From bytes in any encoding to UTF-8, which is all that the parsers see."""

import codecs
import io
import re
import tempfile
from contextlib import ExitStack
from typing import IO

import charset_normalizer

from gpbench.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
CHUNK_BYTES = 2**16


def as_utf8(file: IO[bytes], name: str, encoding: str | None, notes: list[str], files: ExitStack) -> IO[bytes]:
    """The file itself, or a copy that `files` will close, in UTF-8 and with a line feed ending each line."""
    encoding = encoding or _detected(file, name, notes)
    has_old_mac_lines = re.search(rb"\r[^\n]", file.readline(CHUNK_BYTES)) is not None
    file.seek(0)
    try:
        if codecs.lookup(encoding).name == "utf-8" and not has_old_mac_lines:
            return file
        copy = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with io.TextIOWrapper(file, encoding) as text:
            while chunk := text.read(CHUNK_BYTES):
                copy.write(chunk.encode())
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try one such as utf-8, cp1250 or shift_jis.") from None
    except UnicodeError:
        raise misencoded(name, encoding) from None
    copy.seek(0)
    return copy


def misencoded(name: str, encoding: str) -> InputError:
    """The error for bytes that the encoding doesn't have."""
    return InputError(f"{name} is not all {encoding} text. Name its encoding with --encoding.")


def _detected(file: IO[bytes], name: str, notes: list[str]) -> str:
    """Judged on the first stretch that isn't ASCII, however far down it is."""
    chunks = iter(lambda: file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES), b"")
    telling = next((chunk for chunk in chunks if not chunk.isascii()), b"")
    file.seek(0)
    if telling.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        telling = telling[:2]  # the chunk may end inside a character
    # Tables look like noise to a judge of prose, so none is rejected for that, and the strictest that fits is taken.
    matches = charset_normalizer.from_bytes(
        telling, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    fitting = [encoding for encoding in ENCODINGS for match in matches if encoding in match.could_be_from_charset]
    if not fitting:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    if fitting[0] == "cp1252":
        notes.append("The file isn't UTF-8, so it was read as Windows-1252 (--encoding overrides).")
    return fitting[0]
