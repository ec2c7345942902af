"""What may cut a command short from outside: a reader that closes the pipe, and a request to end."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn, TextIO

ENDING_SIGNALS = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]


class _Talk(io.TextIOWrapper):
    """Text whose reader may leave, as `head` does. The rest is dropped, and the command finishes its work.

    Data that are streamed to `buffer` still stop at once, since no one wants the rest.
    """

    def write(self, text: str) -> int:
        try:
            return super().write(text)
        except BrokenPipeError:
            self._drop_the_rest()
            return len(text)

    def flush(self) -> None:
        try:
            super().flush()
        except BrokenPipeError:
            self._drop_the_rest()

    def _drop_the_rest(self) -> None:
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, self.fileno())
        os.close(nowhere)


def _as_talk(stream: TextIO) -> TextIO:
    # With "replace", a console without Greek letters still gets the numbers.
    return _Talk(stream.buffer, stream.encoding, errors="replace", line_buffering=True)


def outlast_closed_pipes() -> None:
    """Let nothing that is printed stop the work. Streams that a caller has redirected are left as they are."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        sys.stdout = _as_talk(sys.__stdout__)
    if sys.__stderr__ and sys.stderr is sys.__stderr__:
        sys.stderr = _as_talk(sys.__stderr__)


class _Ended(BaseException):
    """Like KeyboardInterrupt, it passes every handler of errors, and runs every clean-up."""


def _end(number: int, frame: FrameType | None) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # `timeout` sends it twice, and the second must not cut the clean-up short
    raise _Ended(number)


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """On SIGTERM or SIGHUP, remove partial files and stop the workers, then exit with 128 plus the signal's number."""
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [number for number in ENDING_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, _end)
    try:
        yield
    except _Ended as ended:
        sys.exit(128 + ended.args[0])
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
