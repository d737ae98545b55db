"""The options of `planner examples`."""

from typing import Annotated

from typer import Argument

from instances.formats.files import read_text
from planner.command import Reply, command
from planner.options import OutputFile
from planner.outputs import check_outputs, deliver


@command
def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The example to print.")] = None,
    output: OutputFile = None,
) -> Reply | None:
    """List the shipped examples, or print one."""
    from instances.examples import EXAMPLE_PREFIX, example_path, study_names, study_path
    from planner.commands.examples.report import ExampleList

    if name is None:
        return Reply(ExampleList())
    name = name.removeprefix(EXAMPLE_PREFIX)
    is_study = name.lower().removesuffix(".yaml") in study_names()
    path = study_path(name) if is_study else example_path(name)
    check_outputs([output], path)
    deliver(read_text(path), output)
    return None
