"""The expected routes follow `QemuMigrate.pm`, its helpers and `LXC/Migrate.pm`."""

import json

import pytest

from instances.errors import InputError
from instances.importers.proxmox.build import read_proxmox
from instances.mobility.rule import Mobility
from instances.model.ha import FAILBACK
from instances.resolve import resolve
from tests.instances.importers.proxmox.test_import import guest, node


def storage(name, kind, nodes="abc", shared=0, content="images,rootdir"):
    fields = {"type": "storage", "storage": name, "plugintype": kind, "status": "available"}
    return [fields | {"node": n, "shared": shared, "content": content, "disk": 1} for n in nodes]


def status(model, flags):
    return {"cpuinfo": {"model": model, "flags": flags}}


CEPH, LVM, ZFS = (
    storage("ceph", "rbd", shared=1),
    storage("lvm", "lvmthin"),
    storage("z", "zfspool"),
)
STORAGES = [*CEPH, *LVM, *ZFS, *storage("dir", "dir"), *storage("nfs", "nfs", "ab", shared=1)]
JOB = "local: 100-0\n\ttarget b\n\tschedule 2:00\n"
GPU = "gpu\n\tmap id=10de:2236,node=a,path=0000:01:00\n\tmap node=b,path=0000:01:00\n"
XEON, EPYC = status("Intel Xeon 6130", "vmx avx512f"), status("AMD EPYC 7302", "svm")


@pytest.fixture
def read(tmp_path):
    def read(files, *guests, storages=STORAGES):
        resources = [*map(node, "abc"), *(guests or [guest(100)]), *storages]
        for name, content in {"resources.json": resources, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / name).write_text(text)
        return read_proxmox([tmp_path])

    return read


def routes(instance):
    """For the nodes b and c: L if it moves live, C if cold, R if it restarts, and ? if unknown."""
    cloud = resolve(instance)
    found = (Mobility(cloud).route(cloud.servers[0], target) for target in "bc")
    return " ".join(
        "".join(
            {True: operation[0].upper(), False: "-", None: "?"}[route.allows(operation)]
            for operation in ("live", "cold", "restart")
        )
        for route in found
    )


def reasons(instance):
    return "\n".join(entry.reason for entry in instance.servers[0].restrictions)


def with_snapshot(line):
    return f"{line}\n[before]\n{line}"


@pytest.mark.parametrize(
    ("conf", "expected"),
    [
        ("scsi0: ceph:vm-100-disk-0\nide2: none,media=cdrom", "LCR LCR"),
        ("scsi0: nfs:100/vm-100-disk-0.raw", "LCR ---"),
        ("scsi0: file=lvm:vm-100-disk-0,shared=1", "LC- LC-"),
        ("scsi0: /dev/disk/by-id/wwn-1:2", "--- ---"),
        ("scsi0: /dev/mapper/san,shared=1", "LCR LCR"),
        ("scsi0: gone:vm-100-disk-0", "??? ???"),
        ("unused0: nfs:100/vm-100-disk-0.raw\nunused1: lvm:vm-100-disk-1", "LCR --R"),
        ("ide2: dir:iso/a.iso,media=cdrom", "--- ---"),
        ("ide2: none,media=cdrom\n[before]\nide2: dir:iso/a.iso,media=cdrom", "--R --R"),
        (with_snapshot("ide2: lvm:vm-100-cloudinit,media=cdrom"), "LCR LCR"),
        (with_snapshot("scsi0: ceph:vm-100-disk-0"), "LCR LCR"),
        (with_snapshot("scsi0: lvm:vm-100-disk-0"), "--- ---"),
        (with_snapshot("scsi0: dir:100/vm-100-disk-0.qcow2"), "-C- -C-"),
        ("scsi1: lvm:vm-100-disk-1\n[before]\nvmstate: lvm:vm-100-state-before", "LC- LC-"),
        ("memory: 1\n[PENDING]\nhostpci0: 01:00\nscsi0: lvm:vm-100-disk-0", "LCR LCR"),
        ("scsi0: dir:9/base-9-disk-0.qcow2/100/vm-100-disk-0.qcow2", "--- ---"),
        ("scsi0: ceph:base-9-disk-0/vm-100-disk-0", "LCR LCR"),
        ("hostpci0: 0000:01:00,pcie=1", "--- ---"),
        ("serial0: /dev/ttyS0", "--- ---"),
        ("serial0: socket\nusb0: spice\nusb1: host=spice,usb3=1", "LCR LCR"),
        ("amd-sev: type=std", "-CR -CR"),
        ("vga: std,clipboard=vnc", "?CR ?CR"),
    ],
)
def test_a_vm(read, conf, expected):
    assert routes(read({"nodes/a/qemu-server/100.conf": conf})) == expected


@pytest.mark.parametrize(
    ("conf", "expected"),
    [
        ("rootfs: ceph:vm-100-disk-0\nlxc.cgroup2.devices.allow: c 10:200 rwm", "-CR -CR"),
        ("mp0: /srv,mp=/srv", "--- ---"),
        ("mp0: /srv,mp=/srv,shared=1\ndev0: /dev/net/tun", "-CR -CR"),
        ("dev0: /dev/dri/renderD128,gid=104", "-?? -??"),
        (with_snapshot("rootfs: lvm:vm-100-disk-0"), "--- ---"),
    ],
)
def test_a_container(read, conf, expected):
    assert routes(read({"100.conf": conf}, guest(100, kind="lxc"))) == expected


@pytest.mark.parametrize(
    ("files", "option", "expected"),
    [
        ({}, "", "-C? -C?"),
        ({"replication.cfg": ""}, "", "-C- -C-"),
        ({"replication.cfg": JOB}, "", "LCR -C-"),
        ({"jobs.json": [{"id": "100-0", "type": "local", "target": "b"}]}, "", "LCR -C-"),
        ({"replication.cfg": JOB}, ",replicate=0", "-C- -C-"),
        ({"replication.cfg": JOB + "\tdisable\n"}, "", "LC- -C-"),
        ({"replication.cfg": JOB + "\tremove_job full\n"}, "", "--- -C-"),
    ],
)
def test_replicas_of_a_disk_with_snapshots(read, files, option, expected):
    instance = read(files | {"100.conf": with_snapshot(f"scsi0: z:vm-100-disk-0{option}")})
    assert routes(instance) == expected
    assert ("add replication.cfg" in reasons(instance)) == (not files)


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("hostpci0: mapping=gpu", {}, "??? ???"),
        ("hostpci0: mapping=gpu", {"mapping/pci.cfg": GPU}, "-CR ---"),
        ("hostpci0: mapping=gpu", {"pci.cfg": GPU + "\tlive-migration-capable\n"}, "LCR ---"),
        ("hostpci0: mapping=gpu,mdev=nvidia-1", {"pci.cfg": GPU + "\tmdev 1\n"}, "-?? ---"),
        ("usb0: mapping=gpu", {"usb.cfg": "# a stick\n" + GPU}, "-CR ---"),
        ("virtiofs0: gpu,cache=auto", {"directory.cfg": GPU}, "-CR ---"),
    ],
)
def test_mapped_devices(read, line, files, expected):
    instance = read(files | {"100.conf": line})
    assert routes(instance) == expected
    assert ("add pci.cfg" in reasons(instance)) == (not files)


def test_whole_pci_devices_are_counted(read):
    cloud = resolve(read({"100.conf": "hostpci0: mapping=gpu", "pci.cfg": GPU + "\tmap node=b\n"}))
    stock = [host.hardware.root.inventories.get("CUSTOM_GPU") for host in cloud.hosts]
    assert [held and held.total for held in stock] == [1, 2, None]
    assert cloud.servers[0].resources["CUSTOM_GPU"] == 1


@pytest.mark.parametrize(
    ("cpu", "cpus", "expected"),
    [
        ("host", {}, "?CR ?CR"),
        ("host", {"a": XEON, "b": XEON}, "LCR ?CR"),
        ("host", {"a": XEON, "b": status("E5", "vmx"), "c": EPYC}, "-CR -CR"),
        ("host", {"a": status("E5", "vmx"), "b": XEON, "c": EPYC}, "LCR -CR"),
        ("x86-64-v2-AES", {"a": XEON, "c": {"data": EPYC}}, "LCR -CR"),
    ],
)
def test_cpus(read, cpu, cpus, expected):
    files = {f"nodes/{name}/status.json": reply for name, reply in cpus.items()}
    instance = read(files | {"100.conf": f"cpu: {cpu},flags=+aes"})
    assert routes(instance) == expected
    assert ("NODE/status.json" in reasons(instance)) == ("?" in expected)


@pytest.mark.parametrize(
    ("storages", "files", "expected"),
    [
        ([*CEPH, *storage("dir", "dir", content="iso,backup")], {}, "LCR LCR"),
        (LVM, {}, "LC- LC-"),
        ([*LVM, *ZFS], {"replication.cfg": ""}, "LC- LC-"),
        ([*LVM, *ZFS], {"replication.cfg": JOB}, "LC? -C-"),
        ([*CEPH, *LVM], {}, "LC? LC?"),
        ([*CEPH, *LVM], {"100.conf": ""}, "LC? LC?"),
    ],
)
def test_without_its_configuration(read, storages, files, expected):
    instance = read(files, storages=storages)
    assert routes(instance) == expected
    assert "?" not in expected or "add the VMID.conf files" in reasons(instance)
    assert any("VMID.conf" in note and note.endswith("vm:100") for note in instance.notes)


@pytest.mark.parametrize(("lock", "expected"), [("backup", "LCR LCR"), ("rollback", "--R --R")])
def test_locks(read, lock, expected):
    assert routes(read({}, guest(100, lock=lock), storages=CEPH)) == expected


def test_a_template_stays_with_its_linked_clones(read):
    files = {"9.conf": "scsi0: z:base-9-disk-0", "100.conf": "scsi0: z:base-9-disk-0/vm-100-disk-0"}
    templates = [guest(n, name="debian", status="stopped", template=1) for n in (8, 9)]
    cloud = resolve(read(files, guest(100), *templates, storages=ZFS))
    homes = {idle.name: Mobility(cloud).homes_for(idle) for idle in cloud.stopped_guests}
    assert homes == {"debian@vm:8": ["b", "c"], "debian@vm:9": []}


def test_failback(read):
    files = {
        "resources.cfg": "vm: 1\nvm: 2\n\tfailback 0\nvm: 3\n\tgroup g\n",
        "groups.cfg": "group: g\n\tnodes a\n\tnofailback 1\n",
    }
    servers = read(files, *map(guest, (1, 2, 3))).servers
    assert [server.image_properties.get(FAILBACK) for server in servers] == [None, "0", "0"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"100.conf": "cores: 2\nhunter2\n"}, r"100\.conf.*line 2"),
        ({"100.conf": "cpu: host", "old/100.conf": "cores: 1"}, "another 100.conf"),
        ({"pci.cfg": "gpu\n\tmap path=0000:01:00\n"}, "line 2.*map node="),
        ({"nodes/d/status.json": XEON}, "'d' is no node"),
        ({"nodes/a/status.json": {"uptime": 1}}, "has no `cpuinfo`"),
    ],
)
def test_bad_files(read, files, message):
    with pytest.raises(InputError, match=message) as raised:
        read(files)
    assert "hunter2" not in str(raised.value)


def test_no_output_has_a_secret_or_speaks_of_nova_conf(read, run):
    secrets = "#hunter2\ncipassword: hunter2\nsshkeys: hunter2%0A\ndescription: hunter2\n"
    files = {"100.conf": with_snapshot(secrets + "args: -spice password=hunter2\nscsi0: z:hunter2")}
    read(files, guest(100, hastate="started"), guest(101, "b", hastate="started"))
    outputs = [run("import", "proxmox", "."), run("import", "proxmox", ".", "-o", "cluster.out")]
    outputs += [run(command, "cluster.out", "--workers", 1) for command in ("failures", "report")]
    assert all(output.code != 2 for output in outputs)
    text = "".join(output.out + output.err for output in outputs)
    assert "hunter2" not in text
    assert "nova.conf" not in text
