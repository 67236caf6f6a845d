"""The `vista-gym` command. Each subcommand is a module here, whose `command` is a thin call of the Python API."""

import importlib
import os
import signal
import sys
import warnings

import typer

from vista_agents.storage.secrets import blank_message

COMMANDS = (
    "demo", "probe", "games", "check", "run", "fork", "mcp", "serve", "play", "sweep", "report", "view", "export",
    "import_", "verify", "submit", "bench", "setup",
)  # fmt: skip


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="ARC-AGI-3 games as Gymnasium environments, with a visual memory and the VISTA agent.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in COMMANDS:
        command = importlib.import_module(f"{__name__}.{module}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module)
        else:
            app.command(module.rstrip("_"))(command)
    return app


def main() -> None:
    """Run the command line. A failure is one message and exit status 1; `VISTA_TRACEBACK=1` shows the traceback."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # `kill` saves a run, as Ctrl-C does.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                blank_message(f"Warning: {message}"), file=sys.stderr
            )
            build_app()(prog_name="vista-gym")
    except Exception as error:
        if os.environ.get("VISTA_TRACEBACK"):
            raise
        plain = isinstance(error, ValueError | OSError | RuntimeError | ImportError)
        print(blank_message(f"Error: {error}" if plain else f"Error: {type(error).__name__}: {error}"), file=sys.stderr)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, before)
