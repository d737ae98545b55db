"""The page of `planner examples`."""

from instances.examples import EXAMPLE_PREFIX, folder_names, study_names
from planner.commands.examples.report import ExampleList
from planner.report.blocks import Facts, Page, Table, Text


def page(report: ExampleList) -> Page:
    table = Table(["Example"], [], list(report.descriptions.items()), ["Shows"])
    uses = [("Solve one with:", f"planner solve {EXAMPLE_PREFIX}NAME")]
    uses += [("Run a study with:", f"planner whatif {EXAMPLE_PREFIX}{s}") for s in study_names()]
    uses += [("Files to import:", f"planner examples {f} -o FOLDER") for f in folder_names()]
    return Page("", Text("The shipped examples"), [table], Facts(uses))
