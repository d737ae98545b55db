"""The guests that a question is about, and the replay that leads up to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from instances.errors import InputError, unknown
from instances.formats import limits
from instances.formats.fields import validated
from instances.formats.result import Placement, Rejection
from instances.formats.schema import RequestSpec
from instances.model.cloud import Cloud
from instances.model.guests import Request
from planner.boot_options import BootOptions
from planner.commands.explain.moves import ServerMove, find_server
from solvers import Policy

Event = tuple[bool, Request]
"""Whether the request arrives or departs, and the request."""
Outcomes = dict[Request, Placement | Rejection]


@dataclass(frozen=True)
class Inquiry:
    """What is asked about: new guests of a flavor, one request, a move, or the whole batch."""

    flavor: str | None = None
    request: str | None = None
    count: int | None = None
    group: str | None = None
    zone: str | None = None
    project: str | None = None
    boot: BootOptions = field(default_factory=BootOptions)
    server: str | None = None
    migrate: bool = False
    evacuate: bool = False
    resize: str | None = None

    def __post_init__(self) -> None:
        if self.flavor is not None and self.request is not None:
            raise InputError("give a flavor or a request, not both")
        moves = bool(self.migrate) + bool(self.evacuate) + (self.resize is not None)
        if self.server is None and moves:
            raise InputError("a migration, an evacuation or a resize needs --server")
        if self.server is not None and (self.flavor is not None or self.request is not None):
            raise InputError("give a server, a flavor or a request, and only one of them")
        if self.server is not None and moves != 1:
            raise InputError("with --server, give one of --migrate, --evacuate and --resize FLAVOR")
        for name in ("count", "group", "zone", "project"):
            if self.flavor is None and getattr(self, name) is not None:
                raise InputError(f"a {name} describes a new guest, so it needs a flavor")
        if self.flavor is None and self.boot:
            raise InputError("a volume, an image or a port describes a new guest: give a flavor")
        count = 1 if self.count is None else self.count
        if not isinstance(count, int) or not 1 <= count <= limits.GUESTS:
            raise InputError(f"the count must be from 1 to {limits.GUESTS:,}; got {count!r}")

    @property
    def is_batch(self) -> bool:
        return self.flavor is None and self.request is None and self.server is None

    def move(self, cloud: Cloud) -> ServerMove | None:
        if self.server is None:
            return None
        server = find_server(cloud, self.server)
        if self.resize is not None:
            return ServerMove("resize", server, self.resize)
        return ServerMove("evacuation" if self.evacuate else "migration", server)


@dataclass(frozen=True)
class Replay:
    """The events that a question is about, and those that come before them."""

    cloud: Cloud
    """Its requests are those that are asked about."""
    before: Sequence[Event]
    events: Sequence[Event]
    move: ServerMove | None = None


def replay_of(cloud: Cloud, question: Inquiry, policy: Policy) -> Replay:
    if move := question.move(cloud):
        if policy.nova_config is None:
            raise InputError(f"only a Nova policy replays a move, and {policy.name} is not one")
        moving = move.request(cloud, policy.nova_config)
        return Replay(cloud.with_requests([moving]), (), ((True, moving),), move)
    if question.flavor is not None:
        cloud = cloud.with_requests(_new_guests(cloud, question))
    timeline = tuple(cloud.timeline())
    if question.request is None:
        if not timeline:
            raise InputError("it has no requests to explain; name a flavor, with --flavor")
        return Replay(cloud, (), timeline)
    if not (request := cloud.request_named.get(question.request)):
        raise unknown("request", question.request, cloud.request_named)
    before = timeline[: timeline.index((True, request))]
    return Replay(cloud.with_requests([request]), before, ((True, request),))


def _new_guests(cloud: Cloud, question: Inquiry) -> list[Request]:
    fields = {
        "name": question.flavor,
        "flavor": question.flavor,
        "count": None if question.count == 1 else question.count,
        "group": question.group,
        "availability_zone": question.zone,
        "project": question.project,
        "boot_from_volume": question.flavor in cloud.on_volumes,
        **question.boot.fields,
    }
    spec = validated(RequestSpec, {k: v for k, v in fields.items() if v is not None})
    return cloud.guests(spec)


def landed(outcomes: Outcomes) -> tuple[Placement, ...]:
    return tuple(outcome for outcome in outcomes.values() if isinstance(outcome, Placement))
