"""The hosts, flavors and settings that families are made of."""

from tests.nova.oracle.generator.case import GIB, Case

DEVICES = {
    "vf": {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"},
    "acc": {"vendor_id": "1d0f", "product_id": "f010", "device_type": "type-PCI"},
}
LAYOUTS = [  # of an A100-80GB
    {"1g.10gb": 7},
    {"3g.40gb": 1, "1g.10gb": 4},
    {"3g.40gb": 2},
    {"2g.20gb": 3, "1g.10gb": 1},
    {"3g.40gb": 1, "2g.20gb": 1, "1g.10gb": 2},
]
MIG_CLASSES = ["CUSTOM_MIG_1G_10GB", "CUSTOM_MIG_2G_20GB", "CUSTOM_MIG_3G_40GB"]


def plain_hosts(c: Case, room: float = 1.0) -> None:
    """Unlike hosts whose memory adds up to about `room` times 4 GiB a request."""
    share = room * 4 * len(c.requests) / len(c.hosts)
    for host in c.hosts:
        size = max(8, round(share * c.uniform(0.5, 1.5)))
        host["inventories"] = {
            "VCPU": {"total": max(4, size // c.pick(2, 3)), "allocation_ratio": c.pick(2.0, 4.0)},
            "MEMORY_MB": {"total": size * GIB, "reserved": c.pick(0, 512, 1024)},
            "DISK_GB": size * c.pick(8, 10, 20),
        }


def plain_flavors(c: Case, n: int) -> None:
    for ram in ([2, 8, 4, 1, 6, 12] * n)[:n]:
        c.flavor(c.pick(1, 2, 2, 4), ram * GIB, c.pick(10, 20, 40))


def multipliers(c: Case, chance: float) -> None:
    values = [-2.0, -1.0, -0.5, 0.0, 0.3, 1.0, 1.5, 4.0]
    names = ["ram", "cpu", "disk", "num_instances", "hypervisor_version"]
    for name in names:
        if c.maybe(chance):
            c.option("filter_scheduler", f"{name}_weight_multiplier", c.choice(values))
    for n in range(2):
        if c.maybe(chance):
            chosen = ["ram", c.choice(names[1:])]
            metadata = {f"{name}_weight_multiplier": str(c.choice(values)) for name in chosen}
            c.add("aggregates", name=f"tuned{n}", hosts=c.some_hosts(), metadata=metadata)


def running_servers(c: Case) -> None:
    small = min(c.flavors, key=lambda flavor: ("extra_specs" in flavor, flavor["ram"]))
    for host in c.some_hosts():
        c.add("servers", name=f"old-{host}", flavor=small["name"], host=host)


def zones(c: Case, chance: float) -> None:
    names = [host["name"] for host in c.hosts]
    cut = c.randint(1, len(names) - 2)
    for zone, hosts in (("az1", names[:cut]), ("az2", names[cut : c.pick(-1, None)])):
        c.add("aggregates", name=zone, hosts=hosts, metadata={"availability_zone": zone})
    c.tag_requests("availability_zone", chance, ["az1", "az2"])


def server_groups(c: Case, chance: float) -> None:
    for policy in ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"):
        c.add("server_groups", name=policy, policy=policy)
    c.add("server_groups", name="pairs", policy="anti-affinity", max_server_per_host=2)
    names = [group["name"] for group in c.instance["server_groups"]]
    c.tag_requests("group", chance, [*names, "affinity", "anti-affinity", "pairs"])


def numa_hosts(c: Case, pages: bool, room: int = 1) -> None:
    for index, host in enumerate(c.hosts):
        count = c.pick(2, 4) if index < 2 else c.pick(1, 2, 2, 4)
        threads = 2 - index if index < 2 else c.pick(1, 2)
        per_socket = c.pick(1, 2, 2)
        cells = []
        for n in range(count):
            cell = {
                "id": n,
                "socket": n // per_socket,
                "shared_cpus": c.pick(2, 4, 4, 6),
                "dedicated_cpus": c.pick(4, 6, 8) * room if c.maybe(0.9) else 0,
                "threads_per_core": threads,
                "memory_mb": c.pick(12, 16, 20) * room * GIB,
            }
            if pages and c.maybe(0.8):
                sizes = {"2MB": c.pick(1024, 2048), "1GB": c.pick(2, 4, 6)}
                cell["hugepages"] = {size: n for size, n in sizes.items() if c.maybe(0.75)}
            cells.append(cell)
        total = {key: sum(cell[key] for cell in cells) for key in cells[0] if key != "hugepages"}
        host["cells"] = cells
        host["inventories"] = {
            "VCPU": {"total": total["shared_cpus"], "allocation_ratio": c.pick(1.0, 1.5, 2.0, 4.0)},
            "MEMORY_MB": {
                "total": total["memory_mb"],
                "reserved": 512,
                "allocation_ratio": c.pick(1.0, 1.0, 1.5),
            },
            "DISK_GB": c.pick(400, 600, 1000),
        } | ({"PCPU": total["dedicated_cpus"]} if total["dedicated_cpus"] else {})
    c.filters.append("NUMATopologyFilter")
    c.option("compute", "packing_host_numa_cells_allocation_strategy", c.number % 2 == 0)


def numa_flavors(c: Case, n: int) -> None:
    pinned = {"hw:cpu_policy": "dedicated"}
    uneven = {
        "hw:numa_nodes": "2",
        "hw:numa_cpus.0": "0",
        "hw:numa_cpus.1": "1-3",
        "hw:numa_mem.0": "2048",
        "hw:numa_mem.1": "4096",
    }
    shapes = [
        (c.pick(1, 2, 3, 4), pinned),
        (c.pick(2, 4, 6), pinned | {"hw:numa_nodes": "2"}),
        (c.pick(1, 2, 4), {"hw:numa_nodes": "1"}),
        (c.pick(2, 4), {"hw:numa_nodes": "2"}),
        (4, uneven),
        (4, uneven | pinned),
        (4, {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": c.pick("0", "2-3", "^0")}),
        (4, {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "1,3", "hw:numa_nodes": "2"}),
        (c.pick(2, 4), pinned | {"hw:cpu_thread_policy": "require"}),
        (c.pick(1, 2), pinned | {"hw:cpu_thread_policy": "isolate"}),
        (c.pick(1, 3), pinned | {"hw:cpu_thread_policy": "prefer"}),
        (2, pinned | {"hw:emulator_threads_policy": "isolate", "hw:numa_nodes": c.pick("1", "2")}),
        (c.pick(1, 2), {"hw:numa_nodes": "1"}),
    ]
    sizes = c.sample(["2MB", "1GB", "large", "small", "any"], 5)
    for index, (vcpus, specs) in enumerate(c.sample(shapes, n)):
        ram = 6 * GIB if "hw:numa_mem.0" in specs else c.pick(2, 2, 4, 6) * GIB
        if index < min(5, n // 2):
            specs = specs | {"hw:mem_page_size": sizes[index]}
        c.flavor(vcpus, ram, 10, specs)


def pci_devices(c: Case, n: int) -> None:
    for host in c.hosts[: c.pick(-1, None)]:
        places = [cell["id"] for cell in host["cells"]]
        host["pci"] = [
            {"name": f"{kind}{index}"}
            | DEVICES[kind]
            | {"cell": None if c.maybe(0.2) else c.choice(places), "count": c.randint(1, 4)}
            for index, kind in enumerate(["vf", "acc", "vf", c.choice(list(DEVICES))])
            if index == 0 or c.maybe(0.8)
        ]
    policies = ["required", "preferred", "legacy", "socket"]
    for kind, device in DEVICES.items():
        for policy in policies:
            c.add("pci_aliases", name=f"{kind}-{policy}", **device, numa_policy=policy)
    policies = c.sample(policies, 4)
    for index in range(n):
        wanted = f"{c.pick('vf', 'vf', 'acc')}-{policies[index % 4]}:{c.pick(1, 1, 2, 3)}"
        specs = c.pick({"hw:cpu_policy": "dedicated"}, {"hw:numa_nodes": c.pick("1", "1", "2")})
        if index == 4:
            wanted = f"vf-{c.choice(policies)}:1,acc-{c.choice(policies)}:1"
        elif index == 5:
            specs = {}
        elif index == 6:
            specs["hw:pci_numa_affinity_policy"] = c.choice(policies)
        c.flavor(c.pick(2, 4), 2 * GIB, 10, specs | {"pci_passthrough:alias": wanted})
    c.filters.insert(len(c.filters) - c.pick(0, 1), "PciPassthroughFilter")
    c.option("filter_scheduler", "pci_weight_multiplier", c.pick(0.0, 1.0, 1.0, 5.0))


def cards(c: Case, attach: str, most: int) -> None:
    for host in c.hosts[: c.pick(-1, None)]:
        places = [cell["id"] for cell in host.get("cells", [])]
        host["gpus"] = [
            {"name": f"gpu{n}", "model": "A100-80GB", "attach": attach}
            | ({"cell": c.choice(places)} if places else {})
            | {"partitions": c.choice(LAYOUTS)}
            for n in range(c.randint(1, most))
        ]
