"""The study file, field for field as it is written."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from instances.formats import limits
from instances.formats.fields import (
    Amount,
    AnyCase,
    Name,
    Numeric,
    Positive,
    Ratio,
    Record,
    ReleaseName,
    Text,
    Worth,
)
from instances.formats.schema import HostSpec

MOST_RUNS = 2000  # The instances of all runs are held in memory at once.
EVERY_FLAVOR = "*"


def _for_every_flavor(value: Any) -> Any:
    return value if isinstance(value, dict) else {EVERY_FLAVOR: value}


def _one_or_more(item: Any) -> BeforeValidator:
    def listed(value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    return BeforeValidator(listed, json_schema_input_type=item | list[item])


Names = Annotated[tuple[Name, ...], _one_or_more(str)]
Factor = Annotated[float, Field(ge=0, le=limits.GUESTS), Numeric]
SweptValue = int | float | str


class NewHosts(HostSpec):
    """Hosts as an instance writes them, or `like` one of the base, with what differs."""

    name: Name = ""
    like: Name | None = None
    aggregates: Names | None = None
    """Those of `like` if absent."""


class InventoryChange(Record):
    """New values for the inventories of one resource."""

    resource: Name
    hosts: Names | None = None
    """Hosts or aggregates. If absent, every provider of the resource, shared ones too."""
    total: Amount | None = None
    reserved: Amount | None = None
    allocation_ratio: Ratio | None = None
    min_unit: Positive | None = None
    max_unit: Amount | None = None
    step_size: Positive | None = None
    power_stepping: bool | None = None


class FlavorChange(Record):
    """New sizes and extra specs for a flavor."""

    vcpus: Annotated[int, Field(ge=1, le=limits.GUEST_CPUS), Numeric] | None = None
    ram: Positive | None = None
    disk: Amount | None = None
    ephemeral: Amount | None = None
    swap: Amount | None = None
    extra_specs: dict[Name, Text | None] = Field(default_factory=dict)
    """Set on top of the flavor's own. Null removes one."""


class NewAggregate(Record):
    """An aggregate with no hosts yet. `move_hosts` and `add_hosts` give it some."""

    name: Name
    metadata: dict[Name, Text] = Field(default_factory=dict)


class AggregateChange(Record):
    """New metadata for an aggregate."""

    metadata: dict[Name, Text | None] = Field(default_factory=dict)
    """Set on top of the aggregate's own. Null removes a key."""


class HostMove(Record):
    """Hosts that leave one aggregate, join another, or both."""

    hosts: Names | None = None
    """Hosts or aggregates. If absent, all the hosts of `from`."""
    source: Name | None = Field(None, alias="from")
    to: Name | None = None
    count: Amount | None = None
    """Only this many move: those in service that have the fewest servers."""


class Changes(Record):
    """What a scenario changes in the base."""

    add_aggregates: Annotated[tuple[NewAggregate, ...], _one_or_more(NewAggregate)] = ()
    aggregates: dict[Name, AggregateChange] = Field(default_factory=dict)
    add_hosts: Annotated[tuple[NewHosts, ...], _one_or_more(NewHosts)] = ()
    move_hosts: Annotated[tuple[HostMove, ...], _one_or_more(HostMove)] = ()
    inventories: Annotated[tuple[InventoryChange, ...], _one_or_more(InventoryChange)] = ()
    flavors: dict[Name, FlavorChange] = Field(default_factory=dict)
    demand: Annotated[
        dict[Name, Factor],
        BeforeValidator(_for_every_flavor, json_schema_input_type=float | dict[str, float]),
    ] = Field(default_factory=dict)
    """A factor on the number of requests, or else of servers, or one for each flavor."""
    remove_hosts: Names = ()
    """Hosts or aggregates."""
    displaced: Annotated[Literal["reschedule", "drop"], AnyCase] = "reschedule"
    """What becomes of the servers on removed hosts."""
    policy: Text | None = None
    release: ReleaseName | None = None


class Scenario(Changes):
    """Named changes, which a sweep may repeat with several values."""

    name: Name
    description: Text | None = None
    sweep: dict[Name, Annotated[list[SweptValue], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    """Values for each $variable in the changes. Every combination is run."""


class Study(Record):
    """A base instance and scenarios to compare with it."""

    json_schema: Text | None = Field(None, alias="$schema")
    format: Literal[1] = 1
    name: Name | None = None
    description: Text | None = None
    base: Annotated[str, Field(min_length=1, max_length=4096)]
    """An instance file, relative to the study, or example:NAME."""
    policy: Text | None = None
    """By default it is the one that the base records, or else nova."""
    release: ReleaseName | None = None
    value: Text | dict[Name, Worth] | None = None
    """What a guest is worth, as for `--value`. By default it is the value in the base."""
    time_limit: Annotated[float, Field(gt=0, le=10**7), Numeric] = 10
    """Seconds for each run."""
    seeds: Annotated[tuple[Amount, ...], Field(min_length=1), _one_or_more(int)] = (0,)
    """Seed 0 keeps the file's order. Others shuffle the requests that arrive together."""
    headroom: Names = ()
    """Flavors of which to count how many more fit. Without requests, all are counted."""
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=1)]


def study_schema() -> dict[str, Any]:
    """The JSON Schema, in which a $variable may stand for any number of a scenario."""
    schema = Study.model_json_schema()
    return schema | {"$defs": _with_variables(schema["$defs"])}


def _with_variables(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_variables(entry) for entry in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") in ("integer", "number", "boolean"):
        return {"anyOf": [node, {"type": "string", "pattern": r"^\$"}]}
    return {key: _with_variables(entry) for key, entry in node.items()}
