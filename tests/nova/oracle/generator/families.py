"""One family of cases for each part of the scheduler."""

import json
from collections.abc import Callable
from pathlib import Path

from tests.nova.oracle.generator.case import GIB, Case
from tests.nova.oracle.generator.parts import (
    MIG_CLASSES,
    cards,
    multipliers,
    numa_flavors,
    numa_hosts,
    pci_devices,
    plain_flavors,
    plain_hosts,
    running_servers,
    server_groups,
    zones,
)


def inventory(c: Case) -> None:
    plain_hosts(c, 1.2)
    for host in c.hosts:
        held = host["inventories"]
        held["VCPU"] |= {
            "reserved": c.pick(0, 1, 2),
            "allocation_ratio": c.pick(1.15, 1.5, 2.3, 4.0),
        }
        held["MEMORY_MB"] |= {"allocation_ratio": c.pick(0.9, 1.0, 1.25)}
        held["DISK_GB"] = {"total": held["DISK_GB"], "reserved": c.pick(0, 7, 20)}
        held["DISK_GB"]["allocation_ratio"] = c.pick(0.85, 1.0, 1.1)
        resource, rule = c.pick(
            ("VCPU", {"max_unit": 3}),
            ("VCPU", {"min_unit": 2, "step_size": 2}),
            ("MEMORY_MB", {"min_unit": 2048}),
            ("MEMORY_MB", {"step_size": 1024, "max_unit": 6144}),
            ("DISK_GB", {"step_size": 10}),
            ("DISK_GB", {"max_unit": 40}),
        )
        held[resource] |= rule
        if c.maybe(0.7):
            held["CUSTOM_LICENSE"] = {"total": c.randint(3, 8), "step_size": c.pick(1, 1, 2)}
        host["traits"] = [t for t in ("HW_CPU_X86_AVX2", "CUSTOM_GOLD") if c.maybe(0.5)]
    if len(c.hosts) > 3 or c.maybe(0.3):
        c.choice(c.hosts)["enabled"] = False
    if c.number % 3 == 0:
        pool = {"DISK_GB": {"total": c.pick(200, 300), "reserved": 10}}
        c.add("shared_providers", name="pool", inventories=pool, hosts=c.some_hosts(2))
    plain_flavors(c, 3)
    c.flavor(c.pick(1, 3), 1536, 15, ephemeral=c.pick(5, 25), swap=c.pick(512, 1536, 2048))
    c.flavor(2, 2 * GIB, 20, swap=c.pick(1, 1025))
    c.flavor(2, 4 * GIB, 20, {"resources:CUSTOM_LICENSE": c.pick("1", "2", "3")})
    c.flavor(2, 4 * GIB, 10, {"trait:HW_CPU_X86_AVX2": "required"})
    c.flavor(4, 6 * GIB, 30, {"trait:CUSTOM_GOLD": "forbidden"})
    c.flavor(2, 2 * GIB, 40, c.pick({"resources:DISK_GB": "0"}, {"resources:VCPU": "4"}))
    c.tag_requests("boot_from_volume", 0.25, [True])
    c.tag_requests("image_properties", 0.1, [{"trait:HW_CPU_X86_AVX2": "required"}])


def weighers(c: Case) -> None:
    plain_hosts(c, 0.6)
    for host in c.hosts:
        held = host["inventories"]
        held["MEMORY_MB"]["allocation_ratio"] = c.pick(1.0, 1.5, 1.5, 2.0)
        held["VCPU"]["reserved"] = c.pick(0, 0, 1)
        held["DISK_GB"] = {"total": held["DISK_GB"], "allocation_ratio": c.pick(1.0, 2.0)}
        host["hypervisor_version"] = c.pick(8002000, 8002000, 9000000, 9002000)
        host["cost"] = c.randint(1, 4)
    plain_flavors(c, 6)
    multipliers(c, 0.75)
    running_servers(c)
    c.tag_requests("boot_from_volume", 0.1, [True])


def aggregates(c: Case) -> None:
    plain_hosts(c, 1.3)
    zones(c, 0.35)
    for n in range(3):
        metadata = {"tier": c.pick("gold", "silver", "gold,silver"), "gen": str(c.randint(2, 5))}
        metadata |= {"features": c.pick("ssd nvme", "ssd", "hdd")}
        c.add("aggregates", name=f"kind{n}", hosts=c.some_hosts(), metadata=metadata)
    plain_flavors(c, 3)
    wishes = [
        ("tier", "gold"),
        ("tier", "<or> silver <or> bronze"),
        ("tier", "s!= gold"),
        ("tier", "s== silver"),
        ("gen", ">= 4"),
        ("gen", "= 3"),
        ("gen", "<= 3"),
        ("gen", "!= 2"),
        ("features", "<in> ssd"),
        ("features", "<all-in> ssd nvme"),
    ]
    for key, wish in c.sample(wishes, 5):
        scope = "aggregate_instance_extra_specs:" if c.maybe(0.8) else ""
        c.flavor(c.pick(1, 2), c.pick(2, 4) * GIB, 10, {scope + key: wish})
    for n, tenants in enumerate(["red", c.pick("blue", "red,blue")]):
        hosts = [c.hosts[c.randrange(len(c.hosts))]["name"]] if n else c.some_hosts()[:2]
        c.add("aggregates", name=f"tenants{n}", hosts=hosts, metadata={"filter_tenant_id": tenants})
    c.tag_requests("project", 1.0, ["red", "red", "red", "blue", "green"])
    limit = len(c.requests) // len(c.hosts)
    if c.number % 3 == 2:  # departures will make room
        limit = max(3, limit * 2 // 3)
    c.option("filter_scheduler", "max_instances_per_host", limit - c.pick(0, 1))
    added = ["AggregateInstanceExtraSpecsFilter", "AggregateMultiTenancyIsolation"]
    if c.number % 3 == 0:
        c.option("scheduler", "limit_tenants_to_placement_aggregate", True)
        c.option("scheduler", "placement_aggregate_required_for_tenants", True)
        added.pop()
    if c.number % 2 == 0:
        metadata = {"max_instances_per_host": str(c.randint(2, limit))}
        c.add("aggregates", name="capped", hosts=c.some_hosts(), metadata=metadata)
    added.append("NumInstancesFilter" if c.number % 2 else "AggregateNumInstancesFilter")
    c.filters += c.sample(added, len(added))


def groups(c: Case) -> None:
    plain_hosts(c, 1.1)
    plain_flavors(c, 5)
    server_groups(c, 0.9)
    for name in ("soft_affinity", "soft_anti_affinity"):
        c.option("filter_scheduler", f"{name}_weight_multiplier", c.pick(0.2, 1.0, 1.0, 10.0))
    multipliers(c, 0.2)
    running_servers(c)
    c.instance["servers"][0]["group"] = c.pick("affinity", "anti-affinity", "soft-affinity")


def numa(c: Case) -> None:
    del c.hosts[4:]
    numa_hosts(c, pages=True)
    numa_flavors(c, 11)
    c.flavor(2, 4 * GIB, 10)
    multipliers(c, 0.15)


def pci(c: Case) -> None:
    numa_hosts(c, pages=False, room=2)
    pci_devices(c, 7)
    c.flavor(2, 2 * GIB, 10)
    c.flavor(2, 2 * GIB, 10, {"hw:cpu_policy": "dedicated"})


def gpu(c: Case) -> None:
    numa_hosts(c, pages=False, room=2)
    c.flavor(2, 4 * GIB, 10)
    pinned = {"hw:cpu_policy": "dedicated"}
    if c.number % 3 == 2:
        cards(c, "pci", 2)
        for name, resource in zip(("small", "medium", "large"), MIG_CLASSES, strict=True):
            alias = {"resource_class": resource, "device_type": "type-VF"}
            c.add("pci_aliases", name=name, **alias, numa_policy=c.pick("required", "preferred"))
            c.flavor(1, 2 * GIB, 10, {"pci_passthrough:alias": f"{name}:1"})
            c.flavor(2, 2 * GIB, 10, pinned | {"pci_passthrough:alias": f"{name}:1"})
        for wanted in ("small:2", "small:1,large:1"):
            specs = {"pci_passthrough:alias": wanted, "group_policy": "none"}
            c.flavor(2, 2 * GIB, 10, specs | c.pick({}, pinned))
        c.filters.append("PciPassthroughFilter")
        c.option("filter_scheduler", "pci_in_placement", True)
        c.option("pci", "report_in_placement", True)
        return
    cards(c, "mdev", 2)
    kinds = ["CUSTOM_T4_4Q", "CUSTOM_T4_8Q"]
    for host in c.hosts:
        host["providers"] = [
            {
                "name": f"t4-{n}",
                "inventories": {"VGPU": c.pick(1, 2, 4)},
                "traits": [c.choice(kinds)],
            }
            for n in range(c.pick(0, 1, 2, 2, 3))
        ]
    one_each = {"resources1:VGPU": "1", "resources2:VGPU": "1"}
    small, medium, large = MIG_CLASSES
    for specs in (
        {"resources:VGPU": c.pick("1", "2")},
        {"resources:VGPU": "1", f"trait:{c.choice(kinds)}": "required"},
        {"resources1:VGPU": "1", f"trait1:{c.choice(kinds)}": c.pick("required", "forbidden")},
        one_each | {"group_policy": "isolate"},
        one_each | {"group_policy": "none", f"trait2:{c.choice(kinds)}": "required"},
        {f"resources:{small}": c.pick("1", "2", "3")},
        {f"resources:{large}": "1"} | pinned,
        {f"resources:{small}": "1", f"resources:{medium}": "1"},
        {f"resources_A:{small}": "1", f"resources_B:{large}": "1"}
        | {"group_policy": c.pick("isolate", "none")},
    ):
        c.flavor(c.pick(1, 2), 2 * GIB, 10, specs)


def mixed(c: Case) -> None:
    """A bit of everything. Every third seed turns the NUMA filter off, so that claims fail."""
    numa_hosts(c, pages=True)
    plain_flavors(c, 2)
    numa_flavors(c, 5)
    pci_devices(c, 3)
    cards(c, "mdev", 1)
    c.flavor(2, 4 * GIB, 20, {f"resources:{MIG_CLASSES[0]}": c.pick("1", "2")})
    zones(c, 0.2)
    server_groups(c, 0.35)
    multipliers(c, 0.35)
    c.add("aggregates", name="fast", hosts=c.some_hosts(), metadata={"ssd": "true"})
    c.flavor(2, 4 * GIB, 40, {"aggregate_instance_extra_specs:ssd": "true"})
    c.filters.insert(1, "AggregateInstanceExtraSpecsFilter")
    c.tag_requests("boot_from_volume", 0.15, [True])
    if c.number % 3 == 1:
        c.filters.remove("NUMATopologyFilter")
        c.option("scheduler", "max_attempts", c.pick(2, 3))


FAMILIES: dict[str, Callable[[Case], None]] = {
    family.__name__: family
    for family in (inventory, weighers, aggregates, groups, numa, pci, gpu, mixed)
}


def write_case(family: str, seed: int, folder: Path) -> None:
    case = Case(family, seed)
    FAMILIES[family](case)
    instance, conf = case.finish()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "instance.json").write_text(json.dumps(instance, separators=(",", ":")) + "\n")
    (folder / "nova.conf").write_text(conf)
