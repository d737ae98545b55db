"""Guests: requests, which need a host, and servers, which have one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from instances.errors import InputError, located, unknown
from instances.formats.fields import exact
from instances.formats.result import Placement
from instances.formats.schema import AliasSpec, FlavorSpec, GuestSpec, RequestSpec, ServerSpec
from instances.model.demand import Demand, build_demand, with_extras
from instances.model.devices import group_aliases
from instances.model.features import Listing
from instances.model.groups import Group
from instances.model.host import DEFAULT_ZONE
from instances.model.names import copy_names

OUT_OF_REACH = "the guest cannot move or restart there"
"""Why a host outside a request's `only_hosts` is refused."""


@dataclass(frozen=True, slots=True)
class Origin:
    """The host of a server that asks for another while it still holds its own."""

    host: str
    may_stay: bool
    """Whether that host is a candidate too."""
    alternates: bool
    """Whether Nova tries other hosts after a failed claim."""


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """A guest to place."""

    name: str
    demand: Demand
    group: Group | None = None
    zone: str | None = None
    """None where any zone will do."""
    project: str = "default"
    value: int | Fraction = 1
    arrive: float = 0
    depart: float | None = None
    spec: GuestSpec | None = field(default=None, repr=False)
    """The entry that it was made from, if any. Only `as_instance` reads it."""
    origin: Origin | None = field(default=None, repr=False)
    """Set for the moves that `explain` asks about. Only Nova's replay reads it."""
    only_hosts: frozenset[str] | None = field(default=None, repr=False)
    """The names of the only hosts that may take it, or None if any may."""

    @property
    def names_default_zone(self) -> bool:
        """Whether it asks for the zone `nova`, which `zone` leaves out where no host names it."""
        return self.spec is not None and self.spec.availability_zone == DEFAULT_ZONE


@dataclass(frozen=True, slots=True, eq=False)
class Server:
    """A running guest. It holds its resources throughout a replay."""

    name: str
    demand: Demand
    group: Group | None
    project: str
    placement: Placement
    """With a page size for each cell. Cells and devices are absent if the host lists none."""
    resources: Mapping[str, int]
    """What it holds of the host's own inventories."""
    id: str | None = None
    status: str | None = None
    zone: str | None = None
    """The zone that it asked for, and must stay in."""
    value: int | Fraction = 1
    assumed: bool = False
    """Whether its entry left a real choice of cells, devices or providers open."""
    spec: ServerSpec | None = field(default=None, repr=False)
    """The entry that it was made from, if any."""
    needs: Demand | None = None
    """Its demand with all else that it holds, if it holds more than `demand` asks for."""

    def as_request(self, arrive: float = 0, only_hosts: frozenset[str] | None = None) -> Request:
        """What it asks for when it needs a new host: all that it holds, in its zone."""
        wishes = self.needs or self.demand, self.group, self.zone, self.project, self.value
        return Request(self.name, *wishes, arrive, None, self.spec, None, only_hosts)


class GuestFactory:
    """Makes guests from a file's entries. Like guests share one `Demand`."""

    def __init__(
        self,
        flavors: Sequence[FlavorSpec],
        aliases: Sequence[AliasSpec],
        groups: Mapping[str, Group],
        zones: Collection[str],
        listing: Listing | None = None,
    ) -> None:
        self._groups, self._listing = groups, listing
        self._flavors = {spec.name: (index, spec) for index, spec in enumerate(flavors)}
        self._aliases = group_aliases(aliases)
        self._any_zone = None if DEFAULT_ZONE in zones else DEFAULT_ZONE
        self._demands: dict[tuple[object, ...], Demand] = {}
        self._host_sets: dict[tuple[str, ...], frozenset[str]] = {}

    def requests(self, spec: GuestSpec, place: str = "") -> list[Request]:
        if spec.depart is not None and spec.depart <= spec.arrive:
            cause = f"must be later than arrive ({spec.arrive:g}); got {spec.depart:g}"
            raise InputError(cause, f"{place}.depart")
        return self.copies(spec, place)

    def copies(self, spec: GuestSpec, place: str) -> list[Request]:
        """The guests of an entry, whose times are not checked."""
        demand = self.demand(spec, place)
        if spec.group is not None and spec.group not in self._groups:
            raise unknown("server group", spec.group, self._groups, place and f"{place}.group")
        group = self._groups[spec.group] if spec.group else None
        zone = None if spec.availability_zone == self._any_zone else spec.availability_zone
        fields = demand, group, zone, spec.project, exact(spec.value), spec.arrive, spec.depart
        listed = spec.only_hosts if isinstance(spec, RequestSpec) else None
        hosts = None if listed is None else self._host_sets.setdefault(listed, frozenset(listed))
        names = copy_names(spec.name, spec.count)
        return [Request(name, *fields, spec, None, hosts) for name in names]

    def demand(self, spec: GuestSpec, place: str = "") -> Demand:
        image = spec.image_properties
        key = spec.flavor, tuple(sorted(image.items())), spec.boot_from_volume, spec.ports
        if key not in self._demands:
            if spec.flavor not in self._flavors:
                raise unknown("flavor", spec.flavor, self._flavors, place and f"{place}.flavor")
            index, flavor = self._flavors[spec.flavor]
            with located(f"flavors[{index}] ({flavor.name}).extra_specs"):
                self._demands[key] = build_demand(
                    flavor, self._aliases, image, spec.boot_from_volume, spec.ports, self._listing
                )
        if not spec.extras:
            return self._demands[key]
        if (extended := (*key, repr(spec.extras))) not in self._demands:
            with located(place):
                self._demands[extended] = with_extras(self._demands[key], spec.extras)
        return self._demands[extended]
