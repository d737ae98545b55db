"""A scenario's changes to flavors and to demand. They work on a file's entries."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction

from instances.errors import InputError, unknown
from instances.formats import limits
from instances.formats.fields import exact
from instances.formats.schema import Instance, RequestSpec
from instances.model.names import FreeNames, copy_names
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
    if any(server.flavor == name for server in instance.servers):
        flavors[booted] = old.model_copy(update={"name": booted})
    servers = tuple(
        server.model_copy(update={"flavor": booted}) if server.flavor == name else server
        for server in instance.servers
    )
    return instance.model_copy(update={"flavors": tuple(flavors.values()), "servers": servers})


def with_demand(instance: Instance, factors: Mapping[str, float]) -> Instance:
    """Rounding carries over within a flavor, so that a trace of single requests scales too."""
    known = {flavor.name for flavor in instance.flavors}
    requested = {request.flavor for request in instance.requests}
    for name in factors:
        if name != EVERY_FLAVOR and name not in known:
            raise unknown("flavor", name, known)
        if name not in requested and (name != EVERY_FLAVOR or not requested):
            which = "" if name == EVERY_FLAVOR else f" of flavor {name!r}"
            raise InputError(f"the base has no requests{which} to scale")
    owed: defaultdict[str, Fraction] = defaultdict(lambda: Fraction(1, 2))
    counts: list[tuple[int, int]] = []
    for spec in instance.requests:
        count = 1 if spec.count is None else spec.count
        factor = exact(factors.get(spec.flavor, factors.get(EVERY_FLAVOR, 1)))
        scaled, owed[spec.flavor] = divmod(owed[spec.flavor] + count * factor, 1)
        counts.append((count, scaled))
    total = sum(scaled for _, scaled in counts)
    if total > limits.GUESTS:
        raise InputError(f"that makes {total:,} requests, past the limit of {limits.GUESTS:,}")
    free = FreeNames(n for r in instance.requests for n in copy_names(r.name, r.count))
    requests: list[RequestSpec] = []
    for spec, (count, scaled) in zip(instance.requests, counts, strict=True):
        requests.append(spec if scaled >= count else spec.model_copy(update={"count": scaled}))
        if (more := scaled - count) > 0:
            name = free.take(f"{spec.name}-more", more)
            requests.append(spec.model_copy(update={"name": name, "count": more}))
    return instance.model_copy(update={"requests": tuple(requests)})
