"""Whom a policy refuses, by flavor, and whether the optimum gains by refusing larger guests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from instances.formats.fields import plain
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.values import measure, refused_by_flavor


@dataclass(frozen=True)
class FlavorRefusals:
    """The requests for one flavor, and how many each side leaves out."""

    flavor: str
    requests: int
    refused: int
    optimum_refused: int


@dataclass(frozen=True)
class LargeGuestsRefused:
    """The optimum admits more guests than the policy, but no more of a resource."""

    flavors: tuple[str, ...]
    """Those that it refuses more often than the policy does, the largest first."""
    measure: str
    """`gpus`, `vcpus` or `ram`, as for `--value`."""
    policy_admits: float
    optimum_admits: float


def flavor_refusals(
    cloud: Cloud, policy: Sequence[Placement], optimum: Sequence[Placement]
) -> tuple[FlavorRefusals, ...]:
    """The flavors that either side refuses, starting with those that the policy refuses most."""
    asked = Counter(request.demand.flavor.name for request in cloud.requests)
    own, best = refused_by_flavor(cloud, policy), refused_by_flavor(cloud, optimum)
    found = (FlavorRefusals(name, asked[name], own[name], best[name]) for name in own | best)
    return tuple(sorted(found, key=lambda f: (-f.refused, -f.optimum_refused, f.flavor)))


def large_guests_refused(
    cloud: Cloud, policy: Sequence[Placement], optimum: Sequence[Placement]
) -> LargeGuestsRefused | None:
    """None unless the optimum's gain in value comes from trading large guests for small ones."""
    own, best = ([cloud.request_named[p.request] for p in side] for side in (policy, optimum))
    if len(best) <= len(own) or sum(r.value for r in best) <= sum(r.value for r in own):
        return None
    before, after = (Counter(request.demand for request in side) for side in (own, best))
    oftener = refused_by_flavor(cloud, optimum) - refused_by_flavor(cloud, policy)
    for name in ("gpus", "vcpus", "ram"):
        size = measure(cloud, name)
        had, has = (sum(size(request.demand) for request in side) for side in (own, best))
        # A gain among guests that take none of it, such as those without GPUs, has another cause.
        was, now = (sum(r.value for r in side if not size(r.demand)) for side in (own, best))
        if has > had or now > was:
            continue
        smallest = min(filter(None, map(size, after - before)), default=0)
        dropped = sorted(before - after, key=size, reverse=True)
        large = [demand.flavor.name for demand in dropped if size(demand) > smallest]
        if flavors := tuple(dict.fromkeys(flavor for flavor in large if flavor in oftener)):
            return LargeGuestsRefused(flavors, name, plain(had), plain(has))
    return None
