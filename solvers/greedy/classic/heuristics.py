"""The textbook heuristics for vector bin packing, over the classes that a guest asks for."""

import numpy as np

from instances.model.guests import Request
from solvers.greedy.classic.hosts import Hosts
from solvers.greedy.classic.policy import ScoringPolicy
from solvers.model.fits import Floats


def first_fit(request: Request, hosts: Hosts) -> float:
    return 0


def worst_fit(request: Request, hosts: Hosts) -> Floats:
    left = np.zeros(len(hosts))
    for resource, amount in request.demand.resources.items():
        left += hosts.share(resource, hosts.free(resource) - amount)
    return left


def best_fit(request: Request, hosts: Hosts) -> Floats:
    return -worst_fit(request, hosts)


def dot_product(request: Request, hosts: Hosts) -> Floats:
    product = np.zeros(len(hosts))
    for resource, amount in request.demand.resources.items():
        product += hosts.share(resource, amount) * hosts.share(resource, hosts.free(resource))
    return product


def random_fit(request: Request, hosts: Hosts) -> Floats:
    return hosts.random.random(len(hosts))


CLASSICS = (
    ScoringPolicy("first-fit", first_fit, "The first host in the file that fits."),
    ScoringPolicy("best-fit", best_fit, "The host left with the smallest free shares."),
    ScoringPolicy("worst-fit", worst_fit, "The host left with the largest free shares."),
    ScoringPolicy("dot-product", dot_product, "The host whose free shares best match the guest."),
    ScoringPolicy("random", random_fit, "Any host that fits, drawn with the seed."),
)
