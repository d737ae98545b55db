"""A scenario's changes to flavors and to demand. They work on a file's entries."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from fractions import Fraction

from instances.errors import InputError, unknown
from instances.formats import limits
from instances.formats.fields import exact
from instances.formats.schema import AggregateSpec, GuestSpec, Instance, RequestSpec
from instances.model.names import FreeNames, copy_names
from instances.nova.metadata import split
from instances.studies.schema import EVERY_FLAVOR, FlavorChange


def with_flavor(instance: Instance, name: str, change: FlavorChange) -> Instance:
    """As in Nova, running servers keep the flavor that they were booted with."""
    flavors = {flavor.name: flavor for flavor in instance.flavors}
    if name not in flavors:
        raise unknown("flavor", name, flavors)
    old = flavors[name]
    for key, value in change.extra_specs.items():
        if value is None and key not in old.extra_specs:
            raise unknown(f"extra spec of {name}", key, old.extra_specs, "extra_specs")
    specs = {k: v for k, v in {**old.extra_specs, **change.extra_specs}.items() if v is not None}
    sizes = change.model_dump(exclude_none=True, exclude={"extra_specs"})
    if not sizes and not change.extra_specs:
        raise InputError("it changes nothing; give a size or extra_specs")
    flavors[name] = old.model_copy(update=sizes | {"extra_specs": specs})
    booted = name
    while booted in flavors:
        booted += " (as booted)"
    aggregates = instance.aggregates
    if any(server.flavor == name for server in instance.servers):
        aggregates = tuple(_admitting(aggregate, name, booted) for aggregate in aggregates)
        flavors[booted] = old.model_copy(update={"name": booted})
    servers = tuple(
        server.model_copy(update={"flavor": booted}) if server.flavor == name else server
        for server in instance.servers
    )
    changed = {"flavors": tuple(flavors.values()), "servers": servers, "aggregates": aggregates}
    return instance.model_copy(update=changed)


def _admitting(aggregate: AggregateSpec, name: str, booted: str) -> AggregateSpec:
    """An aggregate that is kept for a flavor by name is kept for its running servers too."""
    if name not in split(listed := aggregate.metadata.get("instance_type", "")):
        return aggregate
    metadata = aggregate.metadata | {"instance_type": f"{listed},{booted}"}
    return aggregate.model_copy(update={"metadata": metadata})


def with_demand(instance: Instance, factors: Mapping[str, float]) -> Instance:
    """Rounding carries over within a flavor, so that a trace of single requests scales too."""
    grown = _flavors_to_grow(instance, factors)
    guests: list[GuestSpec] = [*instance.requests]
    guests += (server for server in instance.servers if server.flavor in grown)
    owed: defaultdict[str, Fraction] = defaultdict(lambda: Fraction(1, 2))
    counts: list[tuple[int, int]] = []
    for spec in guests:
        count = 1 if spec.count is None else spec.count
        factor = exact(factors.get(spec.flavor, factors.get(EVERY_FLAVOR, 1)))
        scaled, owed[spec.flavor] = divmod(owed[spec.flavor] + count * factor, 1)
        counts.append((count, scaled))
    total = sum(scaled for _, scaled in counts)
    if total > limits.GUESTS:
        what = "guests" if grown else "requests"
        raise InputError(f"that makes {total:,} {what}, past the limit of {limits.GUESTS:,}")
    free = FreeNames(n for guest in guests for n in copy_names(guest.name, guest.count))
    requests: list[RequestSpec] = []
    for spec, (count, scaled) in zip(guests, counts, strict=True):
        if isinstance(spec, RequestSpec):
            requests.append(spec if scaled >= count else spec.model_copy(update={"count": scaled}))
        if (more := scaled - count) > 0:
            name = free.take(f"{spec.name}-more", more)
            requests.append(_as_request(spec).model_copy(update={"name": name, "count": more}))
    return instance.model_copy(update={"requests": tuple(requests)})


def _flavors_to_grow(instance: Instance, factors: Mapping[str, float]) -> Collection[str]:
    """The flavors whose factor applies to running servers, for want of requests to scale."""
    known = {flavor.name for flavor in instance.flavors}
    requested = {request.flavor for request in instance.requests if request.count != 0}
    running = {server.flavor for server in instance.servers if server.count != 0}
    grown: set[str] = set()
    for name, factor in factors.items():
        every = name == EVERY_FLAVOR
        if not every and name not in known:
            raise unknown("flavor", name, known)
        if name in requested or (every and requested):
            continue
        which = "" if every else f" of flavor {name!r}"
        if not (flavors := running if every else running & {name}):
            raise InputError(f"the base has no requests or servers{which} to scale")
        if factor < 1:
            cause = f"the base has only running servers{which}, and those can only grow"
            raise InputError(f"{cause}; give a factor of at least 1, not {factor:g}")
        grown |= flavors
    return grown


def _as_request(spec: GuestSpec) -> RequestSpec:
    return spec if isinstance(spec, RequestSpec) else new_like(spec)


def new_like(spec: GuestSpec) -> RequestSpec:
    """One new guest like a running server. It joins no server group, as under `buy --growth`."""
    copied = GuestSpec.model_fields.keys() - {"count", "group", "arrive", "depart"}
    return RequestSpec(**{name: getattr(spec, name) for name in copied})
