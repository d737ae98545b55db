"""The caveats of a question about guests that the file does not list as requests."""

from collections.abc import Iterator

from instances.formats.caveats import PACKINGS, Caveat
from instances.model.cloud import Cloud
from solvers.model.caveats import caveats


def new_guest_caveats(cloud: Cloud) -> Iterator[Caveat]:
    """The model's caveats, and what it ignores of the guests that are now the cloud's requests."""
    yield from caveats(cloud)
    for demand in dict.fromkeys(request.demand for request in cloud.requests):
        for what in demand.not_modelled:
            flavor = demand.flavor.name
            yield Caveat(f"{what} (flavor {flavor}) is not modelled", PACKINGS, what, (flavor,))
