"""Seeded small running clouds that between them draw every rule for moving a server."""

import random

import planner

THEMES = ("zones", "traits", "groups", "numa", "pci", "vgpu", "states", "architectures", "cpus")
THEMES += ("versions", "cells", "segments", "storage", "vtpm", "encryption", "profiles", "metal")
THEMES += ("history", "growth", "closed")
GROUP_POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
STATES = ("SHUTOFF", "SHUTOFF", "PAUSED", "PAUSED", "ERROR", "SUSPENDED", "VERIFY_RESIZE", "REBOOT")
CPUS = ("VMX", "AVX2"), ("VMX", "AVX2"), ("VMX", "AVX2", "AVX512F"), ("SVM", "AVX2")
EVERYTHING = ["live", "cold", "restart"]


def random_cloud(seed):
    """An instance document and the options of its plan. Every fourth is a Proxmox cluster."""
    return (_Proxmox if seed % 4 == 3 else _Nova)(seed).draw()


class _Draw:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def one(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def some(self, choices, probability):
        return [choice for choice in choices if self.chance(probability)]

    def seated(self, document, guests):
        """Each guest runs on one of two random hosts, if the scheduler finds room there."""
        hosts = [host["name"] for host in document["hosts"]]
        asked = [guest | {"only_hosts": self.rng.sample(hosts, 2)} for guest in guests]
        found = planner.simulate(document | {"requests": asked}, "nova").valid_placements
        held = {at.request: {k: v for k, v in at.to_dict().items() if v} for at in found}
        servers = [guest | held[guest["name"]] for guest in guests if guest["name"] in held]
        return [{k: v for k, v in server.items() if k != "request"} for server in servers]


class _Nova(_Draw):
    def __init__(self, seed):
        super().__init__(seed)
        turn = THEMES[(seed - seed // 4) % len(THEMES)]
        self.themes = {turn, *self.rng.sample(THEMES, self.one(1, 2, 3, 4))}
        self.themes |= {*self.some(["groups", "history"], 0.25)}
        self.scale = self.one(1, 2, 2)

    def wants(self, theme, probability=1):
        return theme in self.themes and self.chance(probability)

    def draw(self):
        hosts = [self.host(f"h{n}") for n in range(self.rng.randint(5, 10))]
        names, flavors = [host["name"] for host in hosts], list(self.flavors())
        groups = [{"name": p, "policy": p} for p in GROUP_POLICIES if self.wants("groups", 0.7)]
        zones = self.split("zones", names, "east", "west")
        segments = self.split("segments", names, "Neutron segment id 1", "Neutron segment id 2")
        on_ceph = [h["name"] for h in hosts if "DISK_GB" not in h["inventories"]]
        ceph = {"name": "ceph", "hosts": on_ceph, "inventories": {"DISK_GB": self.one(600, 3000)}}
        metal = {"hypervisor_type": "ironic", "inventories": {"CUSTOM_METAL": 1}}
        alias = {"name": "nic", "vendor_id": "8086", "live_migratable": self.chance(0.7)}
        document = {
            "release": self.one("2023.2", "2024.1", "2025.1", "2026.1", "2026.1"),
            "policy": self.one("nova", "nova", "nova-pack"),
            "hosts": hosts + [metal | {"name": f"m{n}"} for n in range(2 * self.wants("metal"))],
            "aggregates": [z | {"metadata": {"availability_zone": z["name"]}} for z in zones]
            + segments,
            "shared_providers": [ceph] * bool(on_ceph),
            "pci_aliases": [alias | {"numa_policy": self.one("legacy", "preferred", "required")}],
            "flavors": flavors,
            "server_groups": groups,
        }
        count = len(hosts) * self.one(2, 2, 3, 4)
        guests = [self.guest(f"s{n}", flavors, groups, zones) for n in range(count)]
        document["servers"] = servers = self.seated(document, guests)
        if self.wants("history"):
            gone = [self.guest(f"gone{n}", flavors, [], zones) for n in range(count)]
            document |= self.history(guests, gone, servers)
        for server in servers:
            server["status"] = self.one(*STATES) if self.wants("states", 0.25) else "ACTIVE"
        for host in hosts:
            if self.wants("closed", 0.25):
                host |= {"enabled": False, "up": self.chance(0.7)}
        growth = {"growth": self.one(2, 5, 10), "months": self.one(3, 6, 12)}
        return document, growth if self.wants("growth") else {}

    def split(self, theme, hosts, *names):
        homes = {host: self.one(*names) for host in hosts if theme in self.themes}
        parts = ({"name": n, "hosts": [h for h in homes if homes[h] == n]} for n in names)
        return [part for part in parts if part["hosts"]]

    def host(self, name):
        sizes = (8, 32768), (16, 32768), (16, 65536), (32, 65536)
        cpus, memory = (amount * self.scale for amount in self.one(*sizes))
        inventories = {
            "VCPU": {"total": cpus, "allocation_ratio": self.one(1, 2, 4, 4)},
            "MEMORY_MB": {"total": memory, "reserved": self.one(0, 2048)},
        }
        host = {"name": name, "cost": self.one(1, 1, 1, 2), "inventories": inventories}
        traits = ["CUSTOM_FAST"] * self.wants("traits", 0.5)
        if self.wants("architectures", 0.35):
            traits += ["HW_ARCH_AARCH64"]
        elif self.wants("cpus"):
            traits += [f"HW_CPU_X86_{feature}" for feature in self.one(*CPUS)]
        traits += ["COMPUTE_SECURITY_TPM_2_0"] * self.wants("vtpm", 0.8)
        if self.wants("encryption", 0.6):
            inventories["MEM_ENCRYPTION_CONTEXT"] = 15
        if not self.wants("storage", 0.6):
            inventories["DISK_GB"] = self.one(200, 400, 1000) * self.scale
        if self.themes & {"numa", "pci"}:
            inventories["PCPU"] = 16
            cell = {"shared_cpus": cpus // 2, "dedicated_cpus": 8, "memory_mb": memory // 2}
            host["cells"] = [cell | {"id": n, "hugepages": {"1GB": 4}} for n in range(2)]
        if self.wants("pci", 0.7):
            pool = {"vendor_id": "8086", "product_id": "aaaa", "count": self.one(1, 2, 4)}
            host["pci"] = [pool | {"name": f"p{n}", "cell": n} for n in range(self.one(1, 2))]
        card = {"inventories": {"VGPU": 2}, "traits": [self.one(*["CUSTOM_T4"] * 3, "CUSTOM_A10")]}
        cards = self.one(1, 2) * self.wants("vgpu", 0.6)
        host["providers"] = [card | {"name": f"gpu{n}"} for n in range(cards)]
        if self.wants("profiles", 0.5):
            host["providers"].append({"name": "fpga", "inventories": {"FPGA": 2}})
        if self.wants("cells"):
            host["database_cell"] = self.one("cell1", "cell1", "cell2")
        versions = (6_002_000, 8_001_000, 8_002_002, 9_000_000)
        version = self.one(*versions) if self.wants("versions") else versions[-1]
        return host | {"traits": traits, "hypervisor_version": version}

    def flavors(self):
        sizes = [(1, 2), (2, 4), (4, 4), (2, 12), (4, 8), (8, 16), (8, 28), (16, 48)]
        fast = {"trait:CUSTOM_FAST": "required"}
        for vcpus, gib in self.rng.sample(sizes[:5], 2) + self.rng.sample(sizes[5:], 1):
            flavor = {"vcpus": vcpus, "ram": gib << 10, "disk": self.one(10, 40, 80)}
            specs = {"trait:CUSTOM_FAST": "forbidden"} if self.wants("traits", 0.8) else {}
            yield flavor | {"name": f"c{vcpus}m{gib}", "extra_specs": specs}
        pinned, pages = {"hw:cpu_policy": "dedicated"}, {"hw:mem_page_size": "1GB"}
        tpm = {"hw:tpm_version": "2.0", "hw:tpm_secret_security": self.one("user", "host", "host")}
        no_share = {f"resources:{name}": "0" for name in ("VCPU", "MEMORY_MB", "DISK_GB")}
        special = [
            ("traits", fast),
            ("numa", pinned | self.one({}, pages)),
            ("numa", {"hw:numa_nodes": self.one("1", "2")} | self.one({}, pinned)),
            ("pci", {"pci_passthrough:alias": "nic:1"} | self.one({}, pinned)),
            ("vgpu", {"resources:VGPU": "1"}),
            ("vtpm", tpm),
            ("encryption", {"hw:mem_encryption": "true", "resources:MEM_ENCRYPTION_CONTEXT": "1"}),
            ("profiles", {"accel:device_profile": "fpga"}),
            ("metal", no_share | {"resources:CUSTOM_METAL": "1"}),
        ]
        for number, (theme, specs) in enumerate(special):
            flavor = {"name": f"{theme}{number}", "vcpus": self.one(2, 4), "ram": 4096, "disk": 10}
            extras = [{"resources": {"FPGA": 1}}] * (theme == "profiles")
            if self.wants(theme):
                yield flavor | {"extra_specs": specs, "extras": extras}

    def guest(self, name, flavors, groups, zones):
        flavor = self.one(*flavors, *flavors[:2] * 2)
        guest = {"name": name, "flavor": flavor["name"]}
        if groups and self.chance(0.35):
            guest["group"] = self.one(*groups)["name"]
        if zones and self.chance(0.5):
            guest["availability_zone"] = self.one(*zones)["name"]
        return guest | {"boot_from_volume": self.wants("storage", 0.2)}

    def history(self, guests, gone, servers):
        """It has 100 days, with one burst of guests that have since gone."""
        burst, named = self.one(40, 75, 90), {guest["name"]: guest for guest in guests}
        requests = []
        for guest in gone:
            arrive = burst + self.rng.randint(-8, 4)
            requests.append(guest | {"arrive": arrive, "depart": arrive + self.one(2, 5, 5)})
        for server in self.some(servers, 0.6):
            server["request"] = server["name"]
            requests.append(named[server["name"]] | {"arrive": self.rng.randrange(100)})
        requests.sort(key=lambda request: request["arrive"])
        return {"requests": requests, "history": {"requests": len(requests), "end": 100, "day": 1}}


class _Proxmox(_Draw):
    def draw(self):
        names = [f"n{n}" for n in range(self.one(4, 5, 5, 6, 7, 7, 8, 9))]
        rules = self.some(["near", "only"], 0.5)
        flavors = [
            {"name": f"c{cpus}m{gib}", "vcpus": cpus, "ram": gib << 10}
            for cpus, gib in self.rng.sample([(1, 2), (2, 4), (4, 8), (8, 8), (4, 24)], 3)
        ]
        for rule in rules:
            affinity = {"rule": rule, "strict": rule == "only"}
            flavors.append({"name": rule, "vcpus": 2, "ram": 4096, "node_affinity": affinity})
        groups = [{"name": p, "policy": p} for p in self.some(GROUP_POLICIES[:2], 0.5)]
        document = {
            "policy": self.one("proxmox-basic", "proxmox-static"),
            "qdevice": self.chance(0.35),
            "hosts": [self.node(name, rules) for name in names],
            "flavors": flavors,
            "server_groups": groups,
        }
        count = len(names) * self.one(1, 2, 3, 4)
        guests = [self.guest(f"g{n}", flavors, groups) for n in range(count)]
        document["servers"] = servers = self.seated(document, guests)
        containers, local = self.one(0, 0.1), self.one(0, 0.2)
        for number, server in enumerate(servers):
            server["id"] = f"{'ct' if self.chance(containers) else 'vm'}:{100 + number}"
            server["restrictions"] = self.restrictions(names, server["host"], local)
        for server in {s["host"]: s for s in self.some(servers, self.one(0, 0.2))}.values():
            if "group" not in server:
                server["image_properties"] |= {"proxmox:apart": "1"}
        document["stopped_guests"] = [
            {"name": f"idle-{host}", "host": host, "template": self.chance(0.3)}
            | {"restrictions": self.restrictions(names, host, 0.4)}
            for host in self.some(names, self.one(0, 0.4))
        ]
        if self.chance(0.2):
            self.one(*document["hosts"]).update(enabled=False, up=self.chance(0.5))
        return document, {}

    def node(self, name, rules):
        cpus, memory = self.one((8, 32768), (16, 65536), (16, 65536), (32, 131072))
        inventories = {"VCPU": {"total": cpus, "allocation_ratio": 4}, "MEMORY_MB": memory}
        priorities = {rule: self.one(0, 1, 1) for rule in self.some(rules, 0.7)}
        return {"name": name, "inventories": inventories, "node_priorities": priorities}

    def guest(self, name, flavors, groups):
        guest, properties = {"name": name, "flavor": self.one(*flavors)["name"]}, {}
        if self.chance(0.7):
            properties["proxmox:ha-state"] = "started"
            properties |= {"proxmox:failback": "0"} if self.chance(0.4) else {}
            guest |= {"group": self.one(*groups)["name"]} if groups and self.chance(0.25) else {}
        return guest | {"image_properties": properties}

    def restrictions(self, nodes, home, probability):
        some = [home, *self.some(nodes, 0.5)]
        kinds = [
            {"reason": "its disk is local", "forbids": ["restart"]},
            {"reason": "it has replicas", "forbids": ["live", "restart"], "except_to": some},
            {"reason": "some nodes lack its storage", "forbids": EVERYTHING, "except_to": some},
            {"reason": "its disk may be local", "forbids": EVERYTHING, "certain": False},
        ]
        return [self.one(*kinds)] if self.chance(probability) else []
