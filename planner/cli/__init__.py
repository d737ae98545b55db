"""The command line: one file a command.

`planner --help` imports every command, so each imports what is slow inside its function.
"""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import planner
from instances.errors import InputError
from planner.cli.sections import SectionedGroup
from planner.commands.audit import options as audit
from planner.commands.buy import options as buy
from planner.commands.capacity import options as capacity
from planner.commands.counterexample import options as counterexample
from planner.commands.examples import options as examples
from planner.commands.explain import options as explain
from planner.commands.failures import options as failures
from planner.commands.generate import options as generate
from planner.commands.import_ import options as imports
from planner.commands.layouts import options as layouts
from planner.commands.policies import options as policies
from planner.commands.rebalance import options as rebalance
from planner.commands.regret import options as regret
from planner.commands.reshape import options as reshape
from planner.commands.schema import options as schema
from planner.commands.simulate import options as simulate
from planner.commands.solve import options as solve
from planner.commands.tune import options as tune
from planner.commands.verify import options as verify
from planner.commands.whatif import options as whatif
from planner.outputs import complain, print_text

app = typer.Typer(
    cls=SectionedGroup,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_INSTANCES = "Make instances"
_SECTIONS: dict[str, list[Callable[..., None]]] = {
    "Place and compare": [
        solve.solve,
        simulate.simulate,
        regret.regret,
        verify.verify,
        policies.policies,
    ],
    "Diagnose a scheduler": [
        explain.explain,
        audit.audit,
        counterexample.counterexample,
        tune.tune,
        rebalance.rebalance,
    ],
    "Plan capacity": [
        capacity.capacity,
        failures.failures,
        whatif.whatif,
        buy.buy,
        layouts.layouts,
    ],
    _INSTANCES: [examples.examples, generate.generate, reshape.reshape, schema.schema],
}
for heading, commands in _SECTIONS.items():
    for command in commands:
        app.command(rich_help_panel=heading)(command)
app.add_typer(imports.app, name="import", rich_help_panel=_INSTANCES)


def _print_version(asked: bool) -> None:
    if asked:
        print_text(f"planner {planner.__version__}\n")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Plan the placement of virtual machines offline, with proofs.

    Try: planner regret example:edge-site
    """


def main() -> None:
    # A large cloud is millions of objects with few cycles. By default, looking for cycles takes a
    # third of the time to read one, and seconds more at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="planner")
    except InputError as error:
        complain("error", str(error))
        sys.exit(2)
