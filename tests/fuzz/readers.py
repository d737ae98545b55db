"""Each reader, with valid files to start from."""

import json
from functools import cache
from pathlib import Path

from instances.examples import example_path
from instances.formats.schema import parse_instance
from instances.importers.openstack.build import build_instance
from instances.importers.openstack.database import read_database
from instances.importers.openstack.overlay import apply_overlay, read_overlay
from instances.importers.openstack.saved.reader import read_saved
from instances.importers.proxmox.build import read_proxmox
from instances.importers.traces.kinds import import_trace
from instances.importers.usage.attach import attach_usage
from instances.importers.usage.sources import UsageSources
from instances.nova import reader
from instances.nova.logs import read_log
from instances.reshape.orders import with_orders
from instances.resolve import read_cloud, resolve
from tests.instances.importers.traces import test_traces as traces
from tests.instances.importers.traces.test_bytedance import SNAPSHOT
from tests.instances.importers.usage import clouds as measured
from tests.instances.importers.usage import test_prometheus as prometheus
from tests.instances.importers.usage import test_rrddata as rrddata
from tests.paths import TESTS

CLOUD = TESTS / "openstack/recordings/pci-in-nova"
LOGS = TESTS / "openstack/recordings/logs"

NODE = {"type": "node", "status": "online", "maxcpu": 8, "maxmem": 2**35}
GUEST = {"status": "running", "node": "a", "name": "web", "maxcpu": 2, "maxmem": 2**30}
PROXMOX = {
    "resources.json": json.dumps(
        [NODE | {"id": f"node/{name}", "node": name} for name in "ab"]
        + [GUEST | {"type": "qemu", "vmid": 100, "pool": "p"}, GUEST | {"type": "lxc", "vmid": 101}]
    ),
    "datacenter.cfg": "keyboard: de\ncrs: ha=static,ha-rebalance-on-start=1",
    "resources.cfg": "vm: 100\n\tstate started\n\tgroup g\nct: 101",
    "groups.cfg": "group: g\n\tnodes a:2,b:1\n\trestricted 1",
    "rules.cfg": "node-affinity: n\n\tresources ct:101\n\tnodes a:2,b\n\tstrict 1\n"
    "resource-affinity: r\n\tresources vm:100,ct:101\n\taffinity negative",
}
STORAGE = {"type": "storage", "storage": "tank", "plugintype": "zfspool", "shared": 0, "disk": 1}
HARDWARE = {
    "storages.json": json.dumps([STORAGE | {"node": name} for name in "ab"]),
    "100.conf": "cpu: host\nhostpci0: mapping=gpu\nscsi0: tank:vm-100-disk-0,replicate=0\n"
    "ide2: tank:iso/a.iso,media=cdrom\n[old]\nscsi0: tank:base-9-disk-0/vm-100-disk-1",
    "101.conf": "rootfs: tank:subvol-101-disk-0\nmp0: /srv,mp=/srv,shared=1\nlxc.cap.drop = a",
    "replication.cfg": "local: 100-0\n\ttarget b\n\tdisable 0",
    "pci.cfg": "gpu\n\tmap node=a,path=0000:01:00\n\tmap node=b,path=0000:01:00\n\tmdev 0",
    "a.json": json.dumps({"cpuinfo": {"model": "AMD EPYC 7302", "flags": "svm avx2"}}),
}
RESTRICTION = {"reason": "a share", "forbids": ["live"], "except_to": ["h*"], "certain": False}
OVERLAY = {
    "hosts": [{"name": "*", "cost": 2, "database_cell": "one", "traits": ["HW_CPU_X86_AVX2"]}],
    "servers": [{"name": "w*", "host": "h", "project": "*", "restrictions": [RESTRICTION]}],
}
ORDERS = """flavor,qty,name,group,policy,zone,project,value,arrive,depart,vcpus,ram,disk (GB)
small,2,web,apart,anti-affinity,,shop,1.5,0,10,,,
large,3,db,,,,,2,1,,4,8 GB,20"""
FLEET = {
    "hosts": [{"name": "h", "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
    "flavors": [{"name": "small", "vcpus": 1, "ram": 512}],
}
USAGE = """server,time,cpu,memory (MiB)
web,1767225600,1.5,2000
web,2026-01-01T00:05:00Z,0.25,2 GiB
db,1767225600,4,"""
REPLY = measured.reply(
    prometheus.OWNER,
    measured.series(prometheus.CPU, [0, 300, 300, 30], **prometheus.ON_A),
    measured.series(prometheus.DELAY, [0, 3, 6], **prometheus.ON_A),
    measured.series("ceilometer_memory_usage", [900, 800], resource=measured.DB),
)
NOVA_CONF = """[DEFAULT]
cpu_allocation_ratio = 4.0
[scheduler]
max_attempts = 3
[filter_scheduler]
enabled_filters = ComputeFilter,NUMATopologyFilter,
  PciPassthroughFilter
ram_weight_multiplier = -1.0
host_subset_size = 2
shuffle_best_same_weighed_hosts = true
[metrics]
weight_setting = a=1.0
[pci]
alias = {"name": "a", "vendor_id": "10de", "product_id": "20b0", "numa_policy": "required"}"""


def _files(folder):
    return sorted(folder.iterdir())


def _recorded(form):
    return json.loads((CLOUD / f"client-{form}.json").read_text())


@cache
def _snapshot(beside):
    folder = beside / "client"
    folder.mkdir()
    for name, text in _recorded("json").items():
        (folder / name).write_text(text)
    return read_saved(folder)


@cache
def _aliases():
    return reader.read_nova_conf(CLOUD / "nova.conf").aliases


def _loaded(instance):
    """What an importer writes must load."""
    return resolve(parse_instance(json.loads(instance.to_json())))


def _instance(folder):
    return read_cloud(*_files(folder))


def _client(folder):
    return _loaded(build_instance(read_saved(folder), None, _aliases()))


def _database(folder):
    database = read_database(_files(folder))
    return _loaded(build_instance(_snapshot(folder.parent), database, _aliases()))


def _hardware(folder):
    resources = folder.parent / "resources.json"
    resources.write_text(PROXMOX["resources.json"])
    return _loaded(read_proxmox([resources, folder]))


def _overlay(folder):
    cloud = parse_instance(FLEET | {"servers": [{"name": "web", "flavor": "small", "host": "h"}]})
    return _loaded(apply_overlay(cloud, read_overlay(folder / "overlay.json")))


def _trace(kind):
    return lambda folder: _loaded(import_trace(kind, _files(folder)))


def _orders(folder):
    return _loaded(with_orders(parse_instance(FLEET), folder / "orders.csv"))


def _usage(folder):
    return _loaded(attach_usage(parse_instance(measured.CLOUD), UsageSources.of([folder])).instance)


def _log(case):
    names = ("scheduler-debug.log", "conductor-info.log", "placement-debug.log")
    return {name: (LOGS / case / name).read_text()[-8000:] for name in names}


def _example(name):
    return {"cloud.json": Path(example_path(name)).read_text()}


# A name to the reader, its files, and the number of mutants.
READERS = {
    **{
        name: (_instance, _example(name), 50)
        for name in ("edge-site", "mig-partitions", "numa-pinning", "server-groups")
    },
    **{f"client-{form}": (_client, _recorded(form), 25) for form in ("table", "csv", "json")},
    **{
        f"log-{case}": (lambda folder: read_log(_files(folder)), _log(case), 30)
        for case in ("filter", "placement", "retries")
    },
    "database": (_database, {"cell1.tsv": (CLOUD / "cell1.tsv").read_text()}, 80),
    "proxmox": (lambda folder: _loaded(read_proxmox([folder])), PROXMOX, 200),
    "proxmox-hardware": (_hardware, HARDWARE, 200),
    "overlay": (_overlay, {"overlay.json": json.dumps(OVERLAY)}, 80),
    "orders": (_orders, {"orders.csv": ORDERS}, 60),
    "usage-csv": (_usage, {"use.csv": USAGE}, 150),
    "usage-prometheus": (_usage, {"reply.json": json.dumps(REPLY)}, 150),
    "usage-rrddata": (_usage, {"web.json": json.dumps(rrddata.rows([0.5, None, 0.1]))}, 100),
    "nova.conf": (
        lambda folder: reader.read_nova_conf(folder / "nova.conf"),
        {"nova.conf": NOVA_CONF},
        200,
    ),
    "huawei": (_trace(traces.HUAWEI), {"a.csv": traces.HOSTS, "b.csv": traces.VMS}, 80),
    "alibaba": (_trace(traces.ALIBABA), {"a.csv": traces.NODES, "b.csv": traces.PODS}, 80),
    "bytedance": (_trace("bytedance"), {"a.json": json.dumps(SNAPSHOT)}, 60),
    "vbp": (_trace("vbp"), {"a.vbp": "2\n10 10\n2\n3 4 2\n5 1 1"}, 80),
}
