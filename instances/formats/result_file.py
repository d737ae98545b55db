"""The schemas of stored results and plans. Other tools write these too, so extra keys pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from instances.errors import InputError
from instances.formats.fields import Amount, AnyCase, Name, Positive, Record, validated
from instances.formats.plan import Ceilings, Move, Plan, Wave
from instances.formats.result import LoadWeights, Objective, Placement


@dataclass(frozen=True)
class ClaimedResult:
    """What a result says, none of it checked yet."""

    placements: tuple[Placement, ...]
    status: str | None = None
    objectives: Mapping[str, Objective] = field(default_factory=dict)
    rejected: tuple[str, ...] = ()
    """The names of the requests."""
    load_weights: LoadWeights | None = None


class _Lenient(Record):
    model_config = ConfigDict(extra="ignore")


class _Held(_Lenient):
    cells: tuple[Amount, ...] | None = None
    pci: dict[Name, Amount] | None = None
    providers: dict[Name, dict[Name, Amount]] | None = None
    page_sizes_kb: tuple[Positive, ...] | None = None

    def at(self, guest: str, host: str) -> Placement:
        held = {name: value for name in _Held.model_fields if (value := getattr(self, name))}
        return Placement(guest, host, **held)


class _Placement(_Held):
    request: Name
    host: Name

    def placement(self) -> Placement:
        return self.at(self.request, self.host)


class _Move(_Held):
    server: Name
    source: Annotated[Name, Field(alias="from")]
    to: Name
    downtime: bool = True
    """A plan that does not say makes no claim that the move is live."""

    def move(self) -> Move:
        return Move(self.source, self.at(self.server, self.to), self.downtime)


class _Objective(_Lenient):
    value: int | float | None = None
    bound: int | float | None = None

    def objective(self) -> Objective:
        return Objective(self.value, self.bound)


class _Wave(_Lenient):
    hosts: tuple[Name, ...]
    moves: tuple[Amount, Amount]
    stopped: tuple[Name, ...] = ()


class _Ceilings(_Lenient):
    cpu: Annotated[float, Field(gt=0, le=1)] | None = Ceilings.cpu
    memory: Annotated[float, Field(gt=0, le=1)] | None = Ceilings.memory


class _Plan(_Lenient):
    ceilings: _Ceilings = _Ceilings()
    waves: tuple[_Wave, ...] = ()
    wave_size: Positive | None = None
    moves: tuple[_Move, ...]
    stopped_guests: tuple[_Move, ...] = ()
    emptied: tuple[Name, ...] = ()
    relieved: tuple[Name, ...] = ()
    flavor: Name | None = None
    boot_from_volume: bool = False
    placements: tuple[_Placement, ...] = ()
    max_fill: Annotated[float, Field(gt=0, le=1)] = 1
    objectives: dict[Name, _Objective] = Field(default_factory=dict)


_PLAIN_FIELDS = {"emptied", "relieved", "flavor", "boot_from_volume", "max_fill", "wave_size"}


class _Rejection(_Lenient):
    request: Name


class _Objectives(_Lenient):
    admitted: _Objective | None = None
    soft_misses: _Objective | None = None
    host_cost: _Objective | None = None
    peak_load: _Objective | None = None


class _Weights(_Lenient):
    cpu: Amount = 1
    memory: Amount = 1


class _Result(_Lenient):
    placements: tuple[_Placement, ...]
    """It is required, or any JSON object would pass as a valid empty packing."""
    status: Annotated[Name, AnyCase] | None = None
    objectives: _Objectives | None = None
    rejected: tuple[_Rejection, ...] | None = None
    load_weights: _Weights | None = None


def parse_result(document: Any) -> ClaimedResult:
    result = validated(_Result, document)
    weights = result.load_weights
    if weights and not weights.cpu + weights.memory:
        raise InputError("cpu and memory cannot both be 0", "load_weights")
    return ClaimedResult(
        tuple(entry.placement() for entry in result.placements),
        result.status,
        {name: stated.objective() for name, stated in result.objectives or () if stated},
        tuple(entry.request for entry in result.rejected or ()),
        LoadWeights(weights.cpu, weights.memory) if weights else None,
    )


def parse_plan(document: Any) -> tuple[Plan, Mapping[str, Objective]]:
    """A plan of moves, and the objective values that it states."""
    plan = validated(_Plan, document)
    counted = plan.objectives.get("moves")
    if counted and counted.value is None and not plan.moves:
        raise InputError("this answer holds no plan, so there is nothing to verify")
    if plan.placements and not plan.flavor:
        raise InputError("this field is required where the plan has placements", "flavor")
    read = Plan(
        moves=tuple(entry.move() for entry in plan.moves),
        stopped_guests=tuple(entry.move() for entry in plan.stopped_guests),
        placements=tuple(entry.placement() for entry in plan.placements),
        waves=tuple(Wave(wave.hosts, range(*wave.moves), wave.stopped) for wave in plan.waves),
        switches_off="host_cost" in plan.objectives,
        ceilings=Ceilings(plan.ceilings.cpu, plan.ceilings.memory),
        **plan.model_dump(include=_PLAIN_FIELDS),
    )
    return read, {name: stated.objective() for name, stated in plan.objectives.items()}
