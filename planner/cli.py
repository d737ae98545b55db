"""The command line, in which each command is registered.

`planner --help` imports every `options.py`, so those import nothing slow at their top.
"""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import planner
from instances.errors import InputError
from planner.commands.import_.options import app as importers
from planner.outputs import complain, deliver, discard

_COMMANDS = {
    "Place and compare": ["solve", "simulate", "regret", "verify", "policies"],
    "Diagnose a scheduler": ["explain", "audit", "counterexample", "tune", "rebalance"],
    "Plan capacity": ["report", "capacity", "failures", "moves", "whatif", "buy", "layouts"],
    "Make instances": ["examples", "generate", "reshape", "schema"],
}


class _GroupedHelp(TyperGroup):
    """Lists the commands under their headings. Typer does so only with Rich, which loads slowly."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading in _COMMANDS:
            with formatter.section(heading):
                formatter.write_dl(
                    (name.ljust(width), (command.help or "").partition("\n")[0])
                    for name, command in self.commands.items()
                    if getattr(command, "rich_help_panel", None) == heading
                )


app = typer.Typer(
    cls=_GroupedHelp,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for heading, names in _COMMANDS.items():
    for name in names:
        options = import_module(f"planner.commands.{name}.options")
        app.command(rich_help_panel=heading)(getattr(options, name))
app.add_typer(importers, name="import", rich_help_panel="Make instances")


def _print_version(asked: bool) -> None:
    if asked:
        deliver(f"planner {planner.__version__}\n")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Plan the placement of virtual machines offline, with proofs.

    \b
    Try: planner report example:running-cloud
         planner regret example:edge-site
    """


def main() -> None:
    # A large cloud is millions of objects with few cycles. By default, looking for cycles takes a
    # third of the time to read one, and seconds more at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        app(prog_name="planner")
    except InputError as error:
        complain("error", str(error))
        sys.exit(2)
    except OSError as error:  # Typer could not write its help or a usage error.
        discard(sys.stdout or sys.stderr)
        complain("error", str(error))
        sys.exit(2)
