"""The `archiver` command: finds the subcommand, and turns every failure into a message and an exit status."""

import os
import sys
from importlib import import_module

import click

from archiver import __version__
from archiver.cli.output import print_json, warn
from archiver.errors import ArchiverError, Unavailable
from archiver.parallel import tune_interpreter

# Each is `command` in the module of its name, which imports its job only when it runs: --help answers at once.
COMMANDS = (
    "import", "amend", "publish", "preview", "verify", "mirror", "status", "show", "export", "prune", "sidecar",
    "backup", "restore", "fork", "import-message", "remove", "serve", "token",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"archiver.cli.{module}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="archiver")
def archiver() -> None:
    """Publish conversations as a public archive that anyone can browse, mirror and check."""


def run(arguments: list[str]) -> int:
    """Run one command line and give its exit status."""
    try:
        status = archiver.main(arguments, "archiver", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        if "--json" in arguments:
            print_json({"ok": False, "error": {"code": "usage", "message": error.format_message()}})
        error.show()
        return 2
    except click.Abort:
        warn("Interrupted.")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("ARCHIVER_TRACEBACK"):
            raise
        failure = _as_failure(error)
        if "--json" in arguments:
            print_json(failure.as_json())
        else:
            warn(f"archiver: {failure.code}: {failure.message}")
        return failure.exit_status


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
    tune_interpreter()
    sys.exit(run(sys.argv[1:]))
