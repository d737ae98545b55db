"""Seeded tiny instances that between them cover, and mix, every rule of docs/reference/rules.md."""

import random

from instances.formats.schema import parse_instance
from instances.resolve import resolve
from tests.brute_force import valid_alone

# Each seed has one theme in turn and up to two more, and its guests draw on those alone.
THEMES = ("units", "providers", "storage", "zones", "cpus", "threads", "pages", "pci", "gpus")
THEMES += ("groups",)
NUMA_THEMES = {"cpus", "threads", "pages", "pci"}
PCI_POLICIES = ("required", "legacy", "socket", "preferred")
GROUP_POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")


def tiny_instance(seed):
    """An instance file's content: 1 to 3 hosts, and 3 to 6 requests that seldom all fit."""
    draw = _Draw(seed)
    document = draw.instance()
    # Left to chance, a third would have no room for any request, and test next to nothing.
    while _is_barren(document) and draw.chance(0.95):
        document = draw.instance()
    if seed % 3 == 2:
        _add_node_affinity(document, random.Random(seed))
    return document


def tiny_cloud(seed):
    return resolve(parse_instance(tiny_instance(seed)))


def _add_node_affinity(document, rng):
    for host in document["hosts"]:
        host["node_priorities"] = {rule: rng.randrange(3) for rule in "ab" if rng.random() < 0.7}
    for flavor in document["flavors"]:
        if rng.random() < 0.7:
            flavor["node_affinity"] = {"rule": rng.choice("ab"), "strict": rng.random() < 0.3}


def _is_barren(document):
    cloud = resolve(parse_instance(document))
    return sum(bool(valid_alone(cloud, request)) for request in cloud.requests) < 3


class _Draw:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.themes = {THEMES[seed % len(THEMES)], *self.rng.sample(THEMES, self.one(0, 1, 1, 2))}
        self.numa = bool(self.themes & NUMA_THEMES)
        self.attach = self.one("mdev", "pci")
        self.timed = self.chance(0.25)

    def one(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def wants(self, theme, probability=1):
        return theme in self.themes and self.chance(probability)

    def traits(self):
        return ["CUSTOM_FAST"] if self.chance(0.5) else []

    def instance(self):
        shapes = [(2,), (3,), (1, 1), (1, 1), (2, 1), (1, 1, 1)] + [(1,)] * (1 + 2 * self.numa)
        hosts = [self.host(f"h{i}", count) for i, count in enumerate(self.one(*shapes))]
        names = [f"{h['name']}-{n + 1}" for h in hosts for n in range(h["count"])]
        flavors = [self.flavor(f"f{i}") for i in range(self.one(2, 3, 3))]
        groups = [self.group(f"g{i}") for i in range(self.one(1, 1, 2)) if self.wants("groups")]
        requests, left = [], self.one(3, 4, 5, 5, 6)
        while left:
            count = min(left, self.one(1, 1, 1, 2, 3))
            requests.append(self.request(f"r{len(requests)}", count, flavors, groups))
            left -= count
        running = range(self.one(0, 2, 3) if groups else self.one(0, 0, 0, 1, 2, 3))
        servers = [self.server(f"s{i}", hosts, flavors, groups) for i in running]
        storage = self.storage(names)
        for server, pool in zip(servers, storage, strict=False):
            if server["host"] in pool["hosts"] and self.chance(0.5):
                server["providers"] = {pool["name"]: {"DISK_GB": 15}}
        return {
            "hosts": hosts,
            "shared_providers": storage,
            "aggregates": self.zones(names),
            "pci_aliases": self.aliases(),
            "flavors": flavors,
            "server_groups": groups,
            "servers": servers,
            "requests": requests,
        }

    def host(self, name, count):
        cells = [self.cell(i) for i in range(self.one(1, 2, 2, 2, 3) if self.numa else 0)]
        vcpus = self.one(6, 8, 12) if cells else self.one(3, 4, 6, 8)
        memory = self.one(8192, 12288, 16384) if cells else self.one(4096, 6144, 8192)
        ratios = (1, 1, 1.5, 2, 0.75)
        inventories = {
            "VCPU": {"total": vcpus, "allocation_ratio": self.one(*ratios)},
            "MEMORY_MB": {"total": memory, "allocation_ratio": self.one(*ratios)},
        }
        if self.chance(0.3):
            inventories["MEMORY_MB"]["reserved"] = self.one(512, 2048)
        if cells:
            inventories["PCPU"] = {"total": self.one(5, 8, 16)}
        if self.wants("storage", 0.7):
            inventories["DISK_GB"] = {"total": self.one(10, 20, 30)}
        if self.wants("units"):
            inventories["CUSTOM_UNIT"] = {"total": self.one(8, 12, 16)} | self.units()
            inventories["VCPU"] |= self.one({}, {}, {"max_unit": 2}, {"step_size": 2})
        return {
            "name": name,
            "count": count,
            "enabled": not self.wants("zones", 0.2),
            "cost": self.one(1, 1, 1, 2, 3, 0, 0.5, 1.25),
            "inventories": inventories,
            "traits": self.traits(),
            "cells": cells,
            "pci": [self.pool(f"p{i}", cells) for i in range(self.one(2, 3)) if self.wants("pci")],
            "providers": [self.child(f"c{i}") for i in range(2) if self.wants("providers", 0.9)],
            "gpus": [self.card(f"gpu{i}", cells) for i in range(2) if self.wants("gpus", 0.75)],
        }

    def units(self):
        power = {"step_size": self.one(2, 2, 3), "power_stepping": True}
        return self.one({}, {"step_size": 2}, {"min_unit": 3}, {"max_unit": 3}, power, power)

    def cell(self, index):
        sizes = [{}, {"2MB": 1024}, {"1GB": 2}, {"2MB": 512, "1GB": 2}, {"2MB": 1024, "1GB": 1}]
        return {
            "id": index,
            "socket": None if self.chance(0.1) else self.one(0, 0, 1),
            "shared_cpus": self.one(0, 1, 2, 2, 3, 4),
            "dedicated_cpus": self.one(0, 2, 3, 4, 4, 6),
            "threads_per_core": self.one(1, 2, 2) if self.wants("threads") else 1,
            "memory_mb": self.one(3072, 4096, 4096, 6144),
            "hugepages": self.one(*sizes) if self.wants("pages") else {},
        }

    def pool(self, name, cells):
        return {
            "name": name,
            "vendor_id": "8086",
            "product_id": self.one("aaaa", "aaaa", "bbbb"),
            "device_type": self.one(*["type-VF"] * 5, "type-PCI", "type-PF"),
            "cell": self.one(None, *range(len(cells)), *range(len(cells))),
            "count": self.one(1, 2, 2, 3),
            "physical_network": self.one(None, "net", "net"),
        }

    def child(self, name):
        inventories = {"VGPU": {"total": self.one(1, 2, 3, 4)} | self.one({}, {}, {"max_unit": 1})}
        if self.wants("units", 0.4):
            inventories["CUSTOM_UNIT"] = {"total": 8} | self.units()
        return {"name": name, "inventories": inventories, "traits": self.traits()}

    def card(self, name, cells):
        layouts = [{"1g.6gb": 2, "2g.12gb": 1}, {"2g.12gb": 2}, {"1g.6gb": 3}]
        return {
            "name": name,
            "model": "A30-24GB",
            "cell": self.one(None, *range(len(cells))),
            "attach": self.attach,
            "partitions": self.one(*layouts, *[{}] * 2 * (self.attach == "pci")),
        }

    def storage(self, hosts):
        return [
            {
                "name": f"pool{index}",
                "inventories": {"DISK_GB": {"total": self.one(5, 20, 35)}},
                "traits": self.traits(),
                "hosts": [host for host in hosts if self.chance(0.8)],
            }
            for index in range(self.one(1, 1, 2))
            if self.wants("storage", 0.9)
        ]

    def zones(self, hosts):
        homes = {host: self.one("east", "east", "west", "nova", None) for host in hosts}
        members = {zone: [h for h in hosts if homes[h] == zone] for zone in homes.values() if zone}
        return [
            {"name": zone, "hosts": listed, "metadata": {"availability_zone": zone}}
            for zone, listed in members.items()
            if self.wants("zones")
        ]

    def aliases(self):
        kinds = {}
        if self.wants("pci"):
            kinds["a"] = {"vendor_id": "8086", "product_id": "aaaa"}
            kinds["intel"] = {"vendor_id": "8086"}
            kinds["pf"] = {"vendor_id": "8086", "device_type": "type-PF"}
        if self.wants("gpus") and self.attach == "pci":
            kinds["1g"] = {"resource_class": "CUSTOM_MIG_1G_6GB"}
            kinds["2g"] = {"resource_class": "CUSTOM_MIG_2G_12GB"}
            kinds["whole"] = {"vendor_id": "10de", "product_id": "20b7"}
        return [{"name": n, "numa_policy": self.one(*PCI_POLICIES)} | k for n, k in kinds.items()]

    def group(self, name):
        policy = self.one(*GROUP_POLICIES)
        crowd = policy == "anti-affinity" and self.chance(0.5)
        return {"name": name, "policy": policy} | ({"max_server_per_host": 2} if crowd else {})

    def flavor(self, name):
        flavor = {"name": name, "vcpus": self.one(1, 2, 2, 3), "ram": self.one(1024, 2048, 3072)}
        if self.wants("storage"):
            flavor |= {"disk": self.one(5, 10, 15), "ephemeral": self.one(0, 0, 5)}
            flavor["swap"] = self.one(0, 0, 512)
        specs = self.topology(flavor) if self.numa and self.chance(0.85) else {}
        return flavor | {"extra_specs": specs | self.resources() | self.devices()}

    def topology(self, flavor):
        pinned = self.wants("threads", 0.8)
        policy = self.one("dedicated", "dedicated", "mixed", *["shared"] * 3 * (not pinned))
        nodes = self.one(1, 1, 2)
        if nodes == 2 or policy == "mixed":
            flavor["vcpus"] = self.one(2, 2, 3, 4)
        specs, last = {"hw:cpu_policy": policy, "hw:numa_nodes": str(nodes)}, flavor["vcpus"] - 1
        if nodes == 2 and (flavor["vcpus"] == 3 or self.chance(0.3)):
            first = self.one(512, flavor["ram"] // 2, flavor["ram"] - 512)
            specs |= {"hw:numa_cpus.0": "0", "hw:numa_cpus.1": f"1-{last}"}
            specs |= {"hw:numa_mem.0": str(first), "hw:numa_mem.1": str(flavor["ram"] - first)}
        if policy == "mixed":
            specs["hw:cpu_dedicated_mask"] = self.one("0", f"1-{last}")
        if policy != "shared" and self.wants("threads", 0.8):
            specs["hw:cpu_thread_policy"] = self.one(*["require"] * 3, "isolate", "prefer")
        if policy != "shared" and self.chance(0.3):
            specs["hw:emulator_threads_policy"] = self.one("isolate", "isolate", "share")
        if self.wants("pages", 0.7):
            specs["hw:mem_page_size"] = self.one("small", "large", "large", "any", "2MB", "1GB")
        return specs

    def resources(self):
        specs, wishes = {}, ("required", "required", "forbidden")
        if self.wants("units", 0.8):
            specs["resources:CUSTOM_UNIT"] = str(self.one(1, 2, 3, 4, 6))
        if self.themes & {"providers", "storage", "zones"} and self.chance(0.3):
            specs["trait:CUSTOM_FAST"] = self.one(*wishes)
        if self.wants("providers", 0.9):
            for suffix in self.one([""], ["1"], ["1", "2"], ["1", "2"], ["", "1"]):
                specs[f"resources{suffix}:VGPU"] = str(self.one(1, 1, 1, 2))
                if suffix and self.chance(0.3):
                    specs[f"trait{suffix}:CUSTOM_FAST"] = self.one(*wishes)
            if "resources1:VGPU" in specs and self.wants("units", 0.3):
                specs["resources1:CUSTOM_UNIT"] = "2"
            specs["group_policy"] = self.one("none", "isolate")
        if self.wants("gpus", 0.8) and self.attach == "mdev":
            specs[f"resources:CUSTOM_MIG_{self.one('1G_6GB', '2G_12GB')}"] = self.one("1", "1", "2")
        return specs

    def devices(self):
        asked = []
        if self.wants("pci", 0.75):
            asked.append(self.one("a:1", "a:1", "a:2", "intel:1", "intel:1,a:1", "pf:1"))
        if self.wants("gpus", 0.8) and self.attach == "pci":
            asked.append(self.one("1g:1", "1g:2", "2g:1", "whole:1"))
        specs = {"pci_passthrough:alias": ",".join(asked)} if asked else {}
        if self.wants("pci", 0.25):
            specs["hw:pci_numa_affinity_policy"] = self.one(*PCI_POLICIES)
        return specs

    def guest(self, name, flavor, groups):
        guest = {"name": name, "flavor": flavor["name"]}
        if groups and self.chance(0.8):
            guest["group"] = self.one(*groups)["name"]
        if self.wants("storage", 0.25):
            guest["boot_from_volume"] = True
        if self.wants("pci", 0.2):
            policy = self.one(None, *PCI_POLICIES)
            guest["ports"] = [{"physical_network": "net", "numa_policy": policy}]
        return guest

    def request(self, name, count, flavors, groups):
        request = self.guest(name, self.one(*flavors), groups)
        request["value"] = self.one(1, 1, 1, 1, 2, 3, 0, 0.5, 2.25)
        if count > 1:
            request["count"] = count
        if self.wants("zones", 0.5):
            request["availability_zone"] = self.one("east", "east", "west", "nova")
        if self.timed:
            request["arrive"] = self.one(0, 1, 2, 3)
            if self.chance(0.75):
                request["depart"] = request["arrive"] + self.one(1, 1, 2)
        return request

    def server(self, name, hosts, flavors, groups):
        """Seated blindly, so some overfill a host or break a group."""
        host, flavor = self.one(*hosts), self.one(*flavors)
        nodes, cells = int(flavor["extra_specs"].get("hw:numa_nodes", 0)), len(host["cells"])
        if nodes > cells:
            host["cells"].append(self.cell(cells))
        server = self.guest(name, flavor, groups)
        server["host"] = f"{host['name']}-{self.rng.randint(1, host['count'])}"
        if nodes:
            server["cells"] = self.rng.sample(range(len(host["cells"])), nodes)
        return server
