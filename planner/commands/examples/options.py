"""The options of `planner examples`."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from instances.errors import InputError
from instances.examples import folder_names, folder_path
from instances.formats.files import read_text
from planner.command import Reply, command
from planner.options import OutputFile
from planner.outputs import STANDARD_OUTPUT, check_outputs, deliver


@command
def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The example to print.")] = None,
    output: OutputFile = None,
) -> Reply | None:
    """List the shipped examples, or print one.

    An example whose name ends in -files is a folder to import. -o names the new folder.
    """
    from instances.examples import EXAMPLE_PREFIX, example_path, study_names, study_path
    from planner.commands.examples.report import ExampleList

    if name is None:
        return Reply(ExampleList())
    name = name.removeprefix(EXAMPLE_PREFIX)
    if name in folder_names():
        _copy_folder(name, output)
        return None
    is_study = name.lower().removesuffix(".yaml") in study_names()
    path = study_path(name) if is_study else example_path(name)
    check_outputs([output], path)
    deliver(read_text(path), output)
    return None


def _copy_folder(name: str, output: Path | None) -> None:
    if output is None or output == STANDARD_OUTPUT:
        raise InputError(f"{name} is a folder; name a new one for it with -o FOLDER")
    try:
        shutil.copytree(folder_path(name), output, copy_function=shutil.copyfile)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror or error}", file=output) from None
