"""The answer of `planner examples`."""

from typing import Any

from instances.examples import example_names, example_path
from instances.formats.caveats import WithCaveats
from instances.formats.json_file import read_json


class ExampleList(WithCaveats):
    """The description of each shipped instance."""

    def __init__(self) -> None:
        self.descriptions = {n: read_json(example_path(n))["description"] for n in example_names()}
        self.caveats = ()

    def to_dict(self) -> dict[str, Any]:
        return {"examples": [{"name": n, "description": d} for n, d in self.descriptions.items()]}
