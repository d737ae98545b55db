"""The command line: one file a command.

`planner --help` imports every command, so each imports what is slow inside its function.
"""

import sys
from typing import Annotated

import typer

import planner
from instances.errors import InputError
from planner.cli import (
    audit,
    buy,
    capacity,
    counterexample,
    examples,
    explain,
    failures,
    generate,
    imports,
    layouts,
    policies,
    rebalance,
    regret,
    reshape,
    schema,
    simulate,
    solve,
    tune,
    verify,
    whatif,
)
from planner.cli.output import complain, print_text

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(solve.solve)
app.command()(simulate.simulate)
app.command()(regret.regret)
app.command()(counterexample.counterexample)
app.command()(tune.tune)
app.command()(explain.explain)
app.command()(audit.audit)
app.command()(capacity.capacity)
app.command()(failures.failures)
app.command()(whatif.whatif)
app.command()(buy.buy)
app.command()(layouts.layouts)
app.command()(rebalance.rebalance)
app.command()(policies.policies)
app.command()(verify.verify)
app.command()(examples.examples)
app.command()(generate.generate)
app.command()(reshape.reshape)
app.command()(schema.schema)
app.add_typer(imports.app, name="import")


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
    try:
        app(prog_name="planner")
    except InputError as error:
        complain("error", str(error))
        sys.exit(2)
