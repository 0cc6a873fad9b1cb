"""Prepares the process of a command, so that neither Ctrl-C nor a broken standard stream ends in a traceback."""

import errno
import io
import os
import signal
import sys
import threading
from typing import Any, TextIO

from archiver.errors import Unavailable


class CtrlC:
    """The first Ctrl-C raises KeyboardInterrupt, so that the command can clean up. A second ends the process at once.

    That is safe, because every command must already survive being killed.
    """

    pressed = False

    @classmethod
    def install(cls) -> None:
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # A shell has its background jobs ignore Ctrl-C.
            signal.signal(signal.SIGINT, cls._interrupt)
            sys.unraisablehook = cls._on_unraisable

    @classmethod
    def uninstall(cls) -> None:
        """Let Ctrl-C end the process, because nothing catches a KeyboardInterrupt while the interpreter exits."""
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    @classmethod
    def _interrupt(cls, *_: object) -> None:
        cls.pressed = True
        cls.uninstall()
        raise KeyboardInterrupt

    @classmethod
    def _on_unraisable(cls, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python prints and drops an interrupt that lands in a finalizer. This sends it again a moment later."""
        if unraisable.exc_type is KeyboardInterrupt:
            cls.install()
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
        elif not cls.pressed:  # After an interrupt, half-built objects may fail to finalize, which is of no interest.
            sys.__unraisablehook__(unraisable)


class OutputFailed(Unavailable):
    """Standard output is closed or full, or its reader has gone."""


class _Output(io.FileIO):
    """A standard stream that drops all writes after the first one that fails, so that the failure is raised once."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failed else os.write(self.fileno(), data)
        except OSError as error:
            self.failed = True
            if self.fileno() != 1:  # A lost note must not stop a job, and there is nowhere to report the loss.
                return len(data)
            cause = "it is closed" if error.errno == errno.EBADF else error.strerror
            raise OutputFailed(
                f"Cannot write to standard output: {cause}. Any change that the command had made is kept. "
                "Send the output elsewhere, or to /dev/null."
            ) from error


def guard_standard_streams() -> None:
    """Make a failed write to standard output raise `OutputFailed`, and one to standard error do nothing."""
    # A closed stream's number would go to the next file opened, which would then get the output. The stand-in is
    # read-only, so it reads as empty and refuses writes.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _guarded(1, sys.stdout)
    sys.stderr = _guarded(2, sys.stderr)


def _guarded(descriptor: int, original: TextIO | None) -> TextIO:
    buffer = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, original.encoding if original else None, "backslashreplace", line_buffering=True)
