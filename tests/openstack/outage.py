"""A cloud with a host down, zones and volume boots, whose every list is longer than a page."""

MAX_LIMIT = 3
CONF = "[scheduler]\nmax_attempts = 3\n"
DOWN = "b3"
HOSTS = {  # vCPUs, GiB of memory, GB of disk. No two are alike, so that no tie decides a move.
    "a1": (12, 24, 100),
    "a2": (12, 22, 110),
    "b1": (16, 40, 120),
    "b2": (13, 30, 105),
    "b3": (20, 36, 400),
    "c1": (6, 12, 50),
    "c2": (7, 14, 60),
}
FLAVORS = {"tiny": (1, 1, 1), "small": (2, 2, 10), "tall": (2, 4, 200), "big": (8, 8, 10)}
GROUPS = {"g1": "affinity", "g2": "soft-affinity", "g3": "anti-affinity", "ha": "anti-affinity"}


def server(name, flavor, host, zone=None, **more):
    pinned = {"availability_zone": zone} if zone else {}
    return {"name": name, "flavor": flavor, "host": host} | pinned | more


# Each host's servers are in the order of their evacuation, the largest first.
EVACUATED = [
    server("big-1", "big", "a1", "az-a"),  # its zone has no room for it, although b1 has
    server("roams", "small", "a1"),  # it is in az-a, and may leave
    server("big-2", "big", "a2", "az-a"),
    server("stays", "tiny", "a2", "az-a", boot_from_volume=True),
    server("on-volume", "tall", "b3", boot_from_volume=True),  # no other host has its 200 GB
    server("on-disk", "tall", "b3"),
    server("ha-1", "small", "b3", "az-b", group="ha"),  # b1 is emptier, but has ha-2
    server("ha-2", "small", "b1", "az-b", group="ha"),
]
# The oldest migration awaits confirmation, so it is on the last page and holds an allocation.
MOVING = server("moving", "tiny", "c1", "az-c")
MOVED = server("moved", "tiny", "c1", "az-c")
SOFT_DELETED = server("binned", "small", "c2")
SERVERS = [*EVACUATED, MOVING, MOVED, SOFT_DELETED]


def instance():
    return {
        "hosts": [
            {
                "name": name,
                "hypervisor_hostname": f"{name}.example.org",
                "hypervisor_version": 8002000,
                "inventories": {"VCPU": cpus, "MEMORY_MB": gib * 1024, "DISK_GB": disk},
            }
            for name, (cpus, gib, disk) in HOSTS.items()
        ],
        "aggregates": [
            {
                "name": zone,
                "hosts": [name for name in HOSTS if name[0] == zone],
                "metadata": {"availability_zone": f"az-{zone}"},
            }
            for zone in "abc"
        ],
        "flavors": [
            {"name": name, "vcpus": cpus, "ram": gib * 1024, "disk": disk}
            for name, (cpus, gib, disk) in FLAVORS.items()
        ],
        "server_groups": [{"name": name, "policy": policy} for name, policy in GROUPS.items()],
        "servers": SERVERS,
    }


def prepare(call):
    """Give the running cloud its history. `call` makes one of the calls of `live.session`."""
    call("act", MOVING["name"], {"migrate": None})
    for _ in range(MAX_LIMIT):
        call("act", MOVED["name"], {"migrate": None})
        call("act", MOVED["name"], {"confirmResize": None})
    call("soft_delete", SOFT_DELETED["name"])
    call("force_down", DOWN, True)


def evacuations(call):
    """Where Nova evacuates each server by itself, and each host's servers one after another."""

    def evacuate(servers):
        host = servers[0]["host"]
        call("force_down", host, True)
        ends = {s["name"]: call("act", s["name"], {"evacuate": {}}) for s in servers}
        call("force_down", host, False)
        for each in servers:
            call("put_back", each)
        call("force_down", DOWN, True)
        return {name: None if end == host else end for name, end in ends.items()}

    hosts = dict.fromkeys(each["host"] for each in EVACUATED)
    return {
        "alone": {each["name"]: evacuate([each])[each["name"]] for each in EVACUATED},
        "together": {h: evacuate([s for s in EVACUATED if s["host"] == h]) for h in hosts},
    }
