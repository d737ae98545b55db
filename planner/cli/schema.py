"""`planner schema`."""

import json

from planner.cli.options import OutputFile
from planner.cli.output import deliver


def schema(output: OutputFile = None) -> None:
    """Print the JSON Schema of an instance, for editors."""
    from instances.schema import Instance

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    deliver(json.dumps(dialect | Instance.model_json_schema(), indent=2) + "\n", output)
