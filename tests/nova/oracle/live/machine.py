"""A host, and the virt driver that reports it."""

import json
from collections.abc import Iterator
from typing import Any

from nova import objects
from nova.conf import CONF
from nova.virt import fake

from tests.nova.oracle.live.document import PAGE_KB, Json, Refused, inventories, mig_class


class Machine:
    """One host of the instance file, in the terms that a virt driver reports."""

    def __init__(self, spec: Json) -> None:
        self.spec = spec
        self.name: str = spec["name"]
        self.node: str = spec.get("hypervisor_hostname", self.name)
        self.inventories = inventories(spec)
        self.children: list[Json] = list(spec.get("providers", []))
        self.pools: list[Json] = list(spec.get("pci", []))
        for gpu in spec.get("gpus", []):
            if gpu.get("attach") == "mdev":
                classes = {mig_class(profile): n for profile, n in gpu["partitions"].items()}
                self.children.append({"name": gpu["name"], "inventories": classes})
            elif gpu.get("attach") == "pci":
                self.pools += [
                    {
                        "name": f"{gpu['name']}/{profile}",
                        "vendor_id": "10de",
                        "product_id": "ffff",
                        "device_type": "type-VF",
                        "cell": gpu.get("cell"),
                        "count": n,
                        "resource_class": mig_class(profile),
                    }
                    for profile, n in gpu["partitions"].items()
                ]
            else:
                raise Refused(f"host {self.name}: a gpu needs `attach`, mdev or pci")
        if any("resource_class" in pool or "traits" in pool for pool in self.pools) and not (
            CONF.pci.report_in_placement and CONF.filter_scheduler.pci_in_placement
        ):
            raise Refused(
                f"host {self.name}: PCI resource classes and traits need "
                "[pci] report_in_placement and [filter_scheduler] pci_in_placement"
            )

    def amount(self, resource: str, field: str, default: float = 0) -> Any:
        return self.inventories.get(resource, {}).get(field, default)

    def traits(self) -> list[str]:
        smt = any(cell.get("threads_per_core", 1) > 1 for cell in self.spec.get("cells", []))
        return self.spec.get("traits", []) + ["HW_CPU_HYPERTHREADING"] * smt

    def numa_topology(self) -> str | None:
        cells, first = [], 0
        for cell in self.spec.get("cells", []):
            threads = cell.get("threads_per_core", 1)
            dedicated = range(first, first + cell.get("dedicated_cpus", 0))
            shared = range(dedicated.stop, dedicated.stop + cell.get("shared_cpus", 0))
            cpus, first = range(first, shared.stop), shared.stop
            pages = {kb: cell.get("hugepages", {}).get(size, 0) for size, kb in PAGE_KB.items()}
            small_kb = cell["memory_mb"] * 1024 - sum(kb * n for kb, n in pages.items())
            if small_kb < 0:
                raise Refused(f"host {self.name}: the huge pages exceed the cell's memory")
            cells.append(
                objects.NUMACell(
                    id=cell["id"],
                    socket=cell.get("socket"),
                    cpuset=set(shared),
                    pcpuset=set(dedicated),
                    siblings=[set(cpus[n : n + threads]) for n in range(0, len(cpus), threads)],
                    memory=cell["memory_mb"],
                    mempages=[
                        objects.NUMAPagesTopology(size_kb=kb, total=n, used=0, reserved=0)
                        for kb, n in {4: small_kb // 4, **pages}.items()
                    ],
                    network_metadata=objects.NetworkMetadata(physnets=set(), tunneled=False),
                    cpu_usage=0,
                    memory_usage=0,
                    pinned_cpus=set(),
                )
            )
        return objects.NUMATopology(cells=cells)._to_json() if cells else None

    def devices(self) -> Iterator[Json]:
        """Pool number n sits alone on PCI bus n, so addresses rise in file order."""
        for bus, pool in enumerate(self.pools):
            kind = pool.get("device_type", "type-PCI")
            for n in range(1, pool.get("count", 1) + 1):
                yield {
                    "address": f"0000:{bus:02x}:{n // 8:02x}.{n % 8}",
                    "parent_addr": f"0000:{bus:02x}:00.0" if kind == "type-VF" else None,
                    "vendor_id": pool["vendor_id"],
                    "product_id": pool["product_id"],
                    "dev_type": kind,
                    "numa_node": pool.get("cell"),
                    "label": pool["name"],
                }

    def device_spec(self) -> list[str]:
        tags = ("physical_network", "resource_class", "traits")
        return [
            pci_option({"address": f"0000:{bus:02x}:*.*"} | {t: pool[t] for t in tags if t in pool})
            for bus, pool in enumerate(self.pools)
        ]


def pci_option(fields: Json) -> str:
    return json.dumps({k: ",".join(v) if isinstance(v, list) else v for k, v in fields.items()})


class Driver(fake.FakeDriver):
    """Reports a Machine as the libvirt driver would, and runs nothing."""

    def __init__(self, virtapi: Any, machine: Machine) -> None:
        super().__init__(virtapi)
        self.machine = machine

    def init_host(self, host: str) -> None:
        self._host, self._nodes = host, [self.machine.node]

    def capabilities_as_traits(self) -> dict[str, bool]:
        return {"COMPUTE_SOCKET_PCI_NUMA_AFFINITY": True}

    def check_can_live_migrate_destination(self, context: Any, guest: Any, *args: Any) -> Any:
        """Only if both ends say so does Nova claim cells on the destination."""
        data = super().check_can_live_migrate_destination(context, guest, *args)
        if guest.numa_topology:
            data.dst_supports_numa_live_migration = data.src_supports_numa_live_migration = True
        return data

    def get_available_resource(self, nodename: str) -> Json:
        machine = self.machine
        return super().get_available_resource(nodename) | {
            "vcpus": machine.amount("VCPU", "total"),
            "memory_mb": machine.amount("MEMORY_MB", "total"),
            "local_gb": machine.amount("DISK_GB", "total"),
            "disk_available_least": None,
            "hypervisor_type": "QEMU",
            "hypervisor_version": machine.spec.get("hypervisor_version", 0),
            "supported_instances": [
                (arch, kind, "hvm") for arch in ("i686", "x86_64") for kind in ("qemu", "kvm")
            ],
            "numa_topology": machine.numa_topology(),
            "pci_passthrough_devices": json.dumps(list(machine.devices())),
        }

    def update_provider_tree(self, tree: Any, nodename: str, allocations: Any = None) -> None:
        tree.update_inventory(nodename, self.machine.inventories)
        tree.add_traits(nodename, *self.machine.traits())
        for child in self.machine.children:
            name = f"{nodename}_{child['name']}"
            if not tree.exists(name):
                parent = f"{nodename}_{child['parent']}" if child.get("parent") else nodename
                tree.new_child(name, parent)
            tree.update_inventory(name, inventories(child))
            tree.add_traits(name, *child.get("traits", []))
