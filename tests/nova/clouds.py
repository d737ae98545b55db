"""Small clouds and a scheduler on them, for the replay's tests."""

from instances.formats.schema import parse_instance
from instances.nova.config import NOVA
from instances.resolve import resolve
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.simulate import Simulation

PINNED = {"hw:cpu_policy": "dedicated"}
GPU = {"vendor_id": "10de", "product_id": "20b5"}


def host(name, inventories=None, **fields):
    own = {"VCPU": 16, "PCPU": 16, "MEMORY_MB": 32768} | (inventories or {})
    return {"name": name, "inventories": own, **fields}


def cells(**fields):
    return [{"id": n, "dedicated_cpus": 8, "memory_mb": 16384, **fields} for n in (0, 1)]


def flavor(name, specs=None, vcpus=2, ram=2048):
    return {"name": name, "vcpus": vcpus, "ram": ram, "extra_specs": specs or {}}


def build(hosts, flavors, requests, **rest):
    """A request is a flavor's name, or its fields."""
    given = [{"flavor": entry} if isinstance(entry, str) else entry for entry in requests]
    named = [{"name": f"r{number}", **entry} for number, entry in enumerate(given)]
    return resolve(parse_instance({"hosts": hosts, "flavors": flavors, "requests": named, **rest}))


def start(cloud, seed=0, weighers=(), **options):
    return NovaPolicy("nova", NOVA.with_options(options), "", weighers).start(cloud, seed)


def replay(cloud, **options):
    return list(Simulation(start(cloud, **options), cloud.timeline()))


def last_decision(cloud, **options):
    scheduler = start(cloud, **options)
    for request in cloud.requests[:-1]:
        scheduler.place(request)
    return scheduler.explain(cloud.requests[-1])
