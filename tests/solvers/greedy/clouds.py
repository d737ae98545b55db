"""Small clouds to do arithmetic on."""

import planner


def host(name, cpus, memory_mb, **more):
    inventories = {
        "VCPU": {"total": cpus, "allocation_ratio": 1},
        "MEMORY_MB": {"total": memory_mb, "allocation_ratio": 1, "reserved": 0},
    }
    return {"name": name, "inventories": inventories, **more}


def cloud_of(hosts, requests, servers=(), **more):
    """A request is (vcpus, ram) and a server (host, vcpus, ram), each with optional fields."""
    flavors = {}

    def guest(name, vcpus, ram, fields=None):
        flavor = f"f{vcpus}x{ram}"
        flavors[flavor] = {"name": flavor, "vcpus": vcpus, "ram": ram}
        return {"name": name, "flavor": flavor, **(fields or {})}

    document = {
        "hosts": hosts,
        "requests": [guest(f"r{n}", *spec) for n, spec in enumerate(requests)],
        "servers": [guest(f"s{n}", *spec) | {"host": on} for n, (on, *spec) in enumerate(servers)],
    }
    return planner.load(document | {"flavors": list(flavors.values())} | more)


def hosts_of(result):
    return [placement.host for placement in result.placements]
