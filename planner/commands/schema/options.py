"""`planner schema`."""

import json
from typing import Annotated

from typer import Option

from planner.options import OutputFile
from planner.outputs import deliver


def schema(
    output: OutputFile = None,
    study: Annotated[bool, Option("--study", help="Print that of a study file instead.")] = False,
) -> None:
    """Print the JSON Schema of an instance, for editors."""
    from instances.formats.schema import Instance
    from instances.studies.schema import study_schema

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    content = study_schema() if study else Instance.model_json_schema()
    deliver(json.dumps(dialect | content, indent=2) + "\n", output)
