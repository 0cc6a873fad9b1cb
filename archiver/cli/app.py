"""The `archiver` command: finds the subcommand, and turns every failure into a message and an exit status."""

import logging
import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from archiver import __version__
from archiver.cli.key_options import refuse_key_among
from archiver.cli.output import one_line, print_json, warn
from archiver.cli.process import CtrlC, OutputFailed, guard_standard_streams
from archiver.errors import ArchiverError, InternalError, Unavailable
from archiver.runtime.parallel import WORKER_SETUP, tune_interpreter

# Each module of these names defines `command`, and imports its job only when it runs, so that --help is quick.
# Every command also gets --verbose, and --json, whose value it takes as `as_json`.
COMMANDS = (
    "init", "sync",
    "import", "amend", "publish", "preview", "verify", "mirror", "status", "show", "search", "export", "prune",
    "sidecar", "key", "backup", "restore", "fork", "import-message", "remove", "authors", "serve", "token", "mcp",
)  # fmt: skip

# These are the statuses that a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_READER_GONE = 141


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(one_line(self.format(record)))


# --verbose leaves other libraries' loggers off, because those of boto3 and urllib3 would show credentials.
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


def _stop_logging() -> None:
    if _handler in _log.handlers:
        _log.removeHandler(_handler)
        _log.setLevel(logging.NOTSET)
        WORKER_SETUP.remove(_log_to_standard_error)


_VERBOSE = click.Option(
    ["-v", "--verbose"], is_flag=True, expose_value=False, callback=_start_logging,
    help="Log each stage and storage call on standard error.",
)  # fmt: skip
_JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object.")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"archiver.cli.{module}").command
        if _JSON not in command.params:
            command.params += _JSON, _VERBOSE
            command.short_help = (command.help or "").partition("\n")[0]  # Otherwise, the list of commands cuts it.
        return command


@click.group(cls=_Commands, params=[_VERBOSE], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="archiver")
def archiver() -> None:
    """Publish conversations as a public archive that anyone can browse, mirror and check."""


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        refuse_key_among(arguments)
        status = archiver.main(arguments, "archiver", standalone_mode=False, max_content_width=100)
        sys.stdout.flush()
        _log.getChild("cli").info("archiver %s has finished", __version__)
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        if "--json" in arguments:
            with suppress(OutputFailed):
                print_json({"ok": False, "error": {"code": "usage", "message": error.format_message()}})
        error.show()
        return 2
    except Exception as error:
        # A library may turn the KeyboardInterrupt into an error of its own, as a half-imported module does.
        if isinstance(error, click.Abort) or CtrlC.pressed:
            warn("Interrupted.")
            return _INTERRUPTED
        if isinstance(error, OutputFailed) and isinstance(error.__cause__, BrokenPipeError):
            return _READER_GONE
        if os.environ.get("ARCHIVER_TRACEBACK"):
            raise
        failure = _as_failure(error)
        _print_failure(failure, "--json" in arguments)
        return failure.exit_status
    finally:
        _stop_logging()


def _print_failure(failure: ArchiverError, as_json: bool) -> None:
    """Print the failure as JSON if that was asked for and standard output works, and otherwise on standard error."""
    if as_json and not isinstance(failure, OutputFailed):
        with suppress(OutputFailed):
            return print_json(failure.as_json())
    return warn(f"archiver: {failure.code}: {failure.message}")


def _as_failure(error: Exception) -> ArchiverError:
    if isinstance(error, ArchiverError):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return Unavailable(f"{where}{error.strerror or error}. Mend that and run again.")
    return InternalError(
        f"{type(error).__name__}: {error}. This is a fault in archiver; ARCHIVER_TRACEBACK=1 shows where."
    )


def main() -> None:
    try:
        CtrlC.install()
        guard_standard_streams()
        tune_interpreter()
        status = run(sys.argv[1:])
        with suppress(OutputFailed):  # A command that failed may have left output behind, and has said why it failed.
            sys.stdout.flush()
        CtrlC.uninstall()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    sys.exit(status)
