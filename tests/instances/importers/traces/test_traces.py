"""The importers, on made-up files in the traces' layouts."""

from dataclasses import astuple
from fractions import Fraction

import pytest

from instances.errors import InputError
from instances.export import as_instance
from instances.importers.traces.kinds import import_trace
from instances.resolve import resolve

HUAWEI, ALIBABA = "huawei-topology", "alibaba-gpu-2023"
GPU = "CUSTOM_GPU_MILLI"
HOSTS = "CPU1,RAM1,CPU2,RAM2\n10,20,14,30\n6,12,0,0\n"
VMS = """flavor_vcpus,flavor_ram,numa,strategy,group,domain
2,6,1,anti-affinity,7.0,
2,6,1,Anti-Affinity,7,
6,10,2,affinity,7.0,
6,10,2,fault_domain,7.0,1.0
2,6,1,,,
"""
NODES = """sn,cpu_milli,memory_mib,gpu,model
plain,9000,5000,0,
pair,9000,5000,2,T4
one,9000,5000,1,A10
"""
PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time
share,1500,0,1,250,A10|G9,0,9
double,2000,100,2,1000,T4,3,
cpu,0,100,0,0,,4,4
"""


@pytest.fixture
def load(tmp_path):
    def imported(kind, *texts, **options):
        paths = [tmp_path / f"file{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return resolve(import_trace(kind, paths, **options))

    return imported


@pytest.mark.parametrize("texts", [(HOSTS, VMS), (VMS, HOSTS)])
def test_huawei(load, texts):
    cloud = load(HUAWEI, *texts)
    cells = [[(c.dedicated_cpus, c.memory_mb) for c in h.hardware.cells] for h in cloud.hosts]
    assert cells == [[(10, 20480), (14, 30720)], [(6, 12288), (0, 0)]]
    assert [astuple(c) for c in cloud.requests[2].demand.topology.cells] == [(0, 3, 5120)] * 2
    groups = [request.group and request.group.name for request in cloud.requests]
    assert groups == ["anti-affinity-7", "anti-affinity-7", None, None, None]
    assert [note.split()[1] for note in cloud.warnings] == ["affinity", "fault_domain"]


def test_a_folder_says_which_files_were_read(tmp_path):
    (tmp_path / "PM_res.csv").write_text(HOSTS)
    (tmp_path / "VM_data_C1.csv").write_text(VMS)
    instance = import_trace(HUAWEI, [tmp_path])
    assert len(instance.requests) == 5
    assert "PM_res.csv and VM_data_C1.csv" in instance.notes[0]


@pytest.mark.parametrize("texts", [(NODES, PODS), (PODS, NODES)])
def test_alibaba(load, texts):
    cloud = load(ALIBABA, *texts)
    cards = [[c.inventories[GPU].capacity for c in h.hardware.children] for h in cloud.hosts]
    assert cards == [[], [1000, 1000], [1000]]
    share, double, cpu = (request.demand for request in cloud.requests)
    assert (share.resources, cpu.resources) == ({"VCPU": 1500, GPU: 250}, {"MEMORY_MB": 100})
    assert share.groups[0].forbidden == {"CUSTOM_GPU_T4"} == cloud.hosts[1].providers[1].traits
    assert double.isolate
    named = [(group.resources, group.forbidden) for group in double.groups[1:]]
    assert named == [(((GPU, 1000),), {"CUSTOM_GPU_A10"})] * 2
    assert {(r.value, r.arrive, r.depart) for r in cloud.requests} == {(1, 0, None)}


def test_alibaba_values_pods_by_gpu(load):
    cloud = load(ALIBABA, NODES, PODS, value="gpu")
    assert [request.value for request in cloud.requests] == [Fraction(1, 4), 2, 0]


def test_alibaba_with_times_names_the_pods_that_never_live(load):
    cloud = load(ALIBABA, NODES, PODS, timed=True)
    assert [(r.arrive, r.depart) for r in cloud.requests] == [(0, 9), (3, None)]
    assert cloud.warnings[-1].endswith("dropped: cpu")


@pytest.mark.parametrize("share", [0.5, 10])
def test_alibaba_resamples_to_within_one_pod_of_the_load(load, share):
    first, again = (load(ALIBABA, NODES, PODS, load=share, seed=4) for _ in range(2))
    assert as_instance(first) == as_instance(again)
    asked = sum(request.demand.resources.get(GPU, 0) for request in first.requests)
    assert 0 <= share * 3000 - asked < 2000


def test_vbp(load):
    cloud = load("vbp", "2\r\n10 20\r\n\r\n4\r\n5 0 7\r\n1\t10 1\r\n5 0 1\r\n0 0 2\r\n")
    assert [request.demand.resources for request in cloud.requests] == [
        *[{"CUSTOM_DIM_1": 5}] * 8,
        {"CUSTOM_DIM_1": 1, "CUSTOM_DIM_2": 10},
    ]
    assert cloud.hosts[0].hardware.capacity("CUSTOM_DIM_2") == 20
    assert len(cloud.hosts) == 8  # first fit needs 5
    assert cloud.warnings == ("2 items of size 0 are dropped",)


def test_vbp_never_has_more_hosts_than_items(load):
    assert len(load("vbp", "1\n10\n1\n6 3\n").hosts) == 3


@pytest.mark.parametrize(
    ("kind", "texts", "message"),
    [
        (HUAWEI, (HOSTS, VMS + "3,6,2,,,"), "file1: line 7, column flavor_vcpus: 3 vCPUs"),
        (HUAWEI, (HOSTS, VMS + "2,6,1,antiaffinity,1,"), "did you mean 'anti-affinity'"),
        (HUAWEI, (HOSTS, VMS + "2,6,1,anti-affinity,,"), "line 7, column group"),
        (HUAWEI, (HOSTS, HOSTS), "found no header with the columns flavor_vcpus"),
        (HUAWEI, (HOSTS,), "takes two files"),
        (ALIBABA, (NODES + "one,1,1,0,", PODS), "duplicate name 'one', first on line 4"),
        (ALIBABA, (NODES, PODS + "x,1,1,1,1001,,0,1"), "column gpu_milli: 1,001 is past"),
        ("vbp", ("1\n10\n1\n-3 1\n",), "file0: line 4: .* negative"),
        ("vbp", ("1\n10\n1\n11 1\n",), "line 4: size 11 exceeds"),
        ("vbp", ("2\n10\n",), "line 2: 1 values, but 2 expected"),
        ("vbp", ("1\n10\n2\n3 1\n",), "ends before .* item 2 of 2"),
        ("vbp", ("1\n10\n1\n3 1\n4 1\n",), "line 5: more item lines"),
        ("vbp", ("1\n10\n1\n3 2000001\n",), "limit of 2,000,000"),
        ("vbp", ("1\n10\n1\n6 200001\n",), "limit of 200,000"),
    ],
)
def test_bad_traces(load, kind, texts, message):
    with pytest.raises(InputError, match=message):
        load(kind, *texts)


@pytest.mark.parametrize("options", [{"load": 0}, {"load": 1, "timed": True}])
def test_an_option_that_cannot_apply_is_refused(load, options):
    with pytest.raises(InputError, match=r"^load: "):
        load(ALIBABA, NODES, PODS, **options)
