"""A snapshot of one host, and its database rows."""

import json

from instances.importers.openstack.queries import COLUMNS
from instances.importers.openstack.snapshot import (
    Flavor,
    Hypervisor,
    NovaServer,
    ProviderInventory,
    ResourceProvider,
    Service,
    Snapshot,
)

NODE = "cmp1.example.org"
SMALL = Flavor("small", 2, 1024)
HELD = {"VCPU": 2, "MEMORY_MB": 1024}


def root(allocations=None, **changes):
    stock = {
        "VCPU": ProviderInventory(8),
        "PCPU": ProviderInventory(8),
        "MEMORY_MB": ProviderInventory(16384),
    }
    return ResourceProvider("rp", NODE, inventories=stock, allocations=allocations, **changes)


def child(suffix, resource, total, allocations=None, **changes):
    stock = {resource: ProviderInventory(total)}
    fields = {"parent": "rp", "inventories": stock, "allocations": allocations or {}}
    return ResourceProvider(suffix, f"{NODE}_{suffix}", **fields | changes)


def server(uuid="vm", **changes):
    fields = {"name": "web", "hypervisor_hostname": NODE, "flavor_name": "small"}
    return NovaServer(uuid, **fields | changes)


def snapshot(*providers, **changes):
    fields = {"hypervisors": [Hypervisor(NODE)], "services": [Service("cmp1")], "flavors": [SMALL]}
    return Snapshot(providers or [root({})], **fields | changes)


def wrapped(**data):
    return {"nova_object.name": "Any", "nova_object.version": "1.0", "nova_object.data": data}


def _cell(number):
    cpus = [8 * number + n for n in range(8)]
    return wrapped(
        id=number,
        socket=number,
        cpuset=cpus[:4],
        pcpuset=cpus[4:],
        siblings=[cpus[n : n + 2] for n in range(0, 8, 2)],
        memory=8192,
        mempages=[wrapped(size_kb=1048576, total=4, used=0, reserved=number)],
    )


def rows():
    """Server `vm` is pinned on cell 1 with 1 GB pages, and holds a GPU and a port's function."""
    tags = {"dev_type": "type-VF", "physical_network": "fast"}
    free = wrapped(vendor_id="8086", product_id="154c", numa_node=1, count=1, tags=tags)
    seat = wrapped(id=1, cpuset=[], pcpuset=[0, 1], memory=1024, pagesize=1048576)
    port = {"count": 1, "spec": [{"physical_network": "fast"}], "request_id": "r"}
    gpu, vf = (None, "10de", "20b5", "type-PCI"), ("0000:18:00.0", "8086", "154c", "type-VF", 1)
    cells, stats = wrapped(cells=[_cell(0), _cell(1)]), {"failed_builds": "2"}
    return [
        ("node", NODE, "cmp1", cells, wrapped(objects=[free]), stats),
        ("device", NODE, "0000:3b:00.0", *gpu, 0, None, None, {}, "available"),
        ("device", NODE, "0000:af:00.0", *gpu, 1, "vm", None, {}, "allocated"),
        ("device", NODE, "0000:18:02.0", *vf, "vm", "r", {}, "allocated"),
        ("device", NODE, "0000:18:02.1", *vf, None, None, {}, "available"),
        ("guest", "vm", wrapped(cells=[seat]), [port]),
    ]


def lines():
    """Each result's header, then its rows, as lists of text."""
    for kind, columns in COLUMNS.items():
        yield columns
        yield from ([_text(cell) for cell in row] for row in rows() if row[0] == kind)


def batch():
    return "".join("\t".join(cells) + "\n" for cells in lines())


def _text(cell):
    return "NULL" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)
