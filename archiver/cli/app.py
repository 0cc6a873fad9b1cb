"""The `archiver` command: finds the subcommand, and turns every failure into a message and an exit status."""

import logging
import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from archiver import __version__
from archiver.cli.output import print_json, warn
from archiver.cli.process import CtrlC, OutputFailed, guard_standard_streams
from archiver.cli.verbose import VERBOSE, stop_logging
from archiver.errors import ArchiverError, Unavailable
from archiver.runtime.parallel import tune_interpreter

# Each module of these names defines `command`, and imports its job only when it runs, so that --help is quick.
COMMANDS = (
    "import", "amend", "publish", "preview", "verify", "mirror", "status", "show", "export", "prune", "sidecar",
    "backup", "restore", "fork", "import-message", "remove", "serve", "token",
)  # fmt: skip

# These are the statuses that a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_READER_GONE = 141

_log = logging.getLogger("archiver.cli")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"archiver.cli.{module}").command
        if VERBOSE not in command.params:
            command.params.append(VERBOSE)
        return command


@click.group(cls=_Commands, params=[VERBOSE], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="archiver")
def archiver() -> None:
    """Publish conversations as a public archive that anyone can browse, mirror and check."""


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        status = archiver.main(arguments, "archiver", standalone_mode=False, max_content_width=100)
        sys.stdout.flush()
        _log.info("archiver %s has finished", __version__)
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
        stop_logging()


def _print_failure(failure: ArchiverError, as_json: bool) -> None:
    """Print the failure as JSON if that was asked for and standard output works, and otherwise on standard error."""
    if as_json and not isinstance(failure, OutputFailed):
        with suppress(OutputFailed):
            return print_json(failure.as_json())
    return warn(f"archiver: {failure.code}: {failure.message}")


class _InternalError(ArchiverError):
    code = "internal_error"
    exit_status = 1


def _as_failure(error: Exception) -> ArchiverError:
    if isinstance(error, ArchiverError):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return Unavailable(f"{where}{error.strerror or error}. Mend that and run again.")
    return _InternalError(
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
