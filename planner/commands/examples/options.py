"""`planner examples`."""

from typing import Annotated

from typer import Argument

from instances.formats.files import read_text
from instances.formats.json_file import read_json
from planner.options import AsJson, OutputFile
from planner.outputs import check_output, deliver, deliver_document, show
from planner.sources import EXAMPLE_PREFIX


def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The example to print.")] = None,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """List the shipped examples, or print one."""
    from instances.examples import example_names, example_path, study_names, study_path
    from planner.terminal.layout import spaced, table

    if name is not None:
        name = name.removeprefix(EXAMPLE_PREFIX)
        is_study = name.lower().removesuffix(".yaml") in study_names()
        path = study_path(name) if is_study else example_path(name)
        check_output(output, path)
        deliver(read_text(path), output)
        return
    about = {name: read_json(example_path(name)).get("description", "") for name in example_names()}
    listed = [{"name": name, "description": text} for name, text in about.items()]
    if not deliver_document(lambda: {"examples": listed}, output, as_json):
        return
    grid = table("Example", "Shows")
    grid.columns[1].no_wrap = False
    for row in about.items():
        grid.add_row(*row)
    studies = (f"Run a study with: planner whatif {EXAMPLE_PREFIX}{s}" for s in study_names())
    show(spaced(grid, "\n".join([f"Solve one with: planner solve {EXAMPLE_PREFIX}NAME", *studies])))
