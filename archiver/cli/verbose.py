"""The `--verbose` option, which shows the log of the `archiver` loggers on standard error.

Other libraries' loggers stay off, because those of boto3 and urllib3 would show credentials.
"""

import logging

import click

from archiver.cli.output import one_line, warn
from archiver.runtime.parallel import WORKER_SETUP


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(one_line(self.format(record)))


_log = logging.getLogger("archiver")
_handler = _StandardError()
_handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))


def _log_to_standard_error() -> None:
    _log.addHandler(_handler)
    _log.setLevel(logging.DEBUG)


def _start_logging(context: click.Context, parameter: click.Parameter, verbose: bool) -> None:
    if verbose:
        _log_to_standard_error()
        WORKER_SETUP.add(_log_to_standard_error)


def stop_logging() -> None:
    if _handler in _log.handlers:
        _log.removeHandler(_handler)
        _log.setLevel(logging.NOTSET)
        WORKER_SETUP.remove(_log_to_standard_error)


VERBOSE = click.Option(
    ["-v", "--verbose"], is_flag=True, expose_value=False, callback=_start_logging,
    help="Log each stage and storage call on standard error.",
)  # fmt: skip
