"""The advice of `planner report` from measured load, on series that arithmetic can judge."""

import json

import numpy as np
import pytest

import planner
from instances.examples import example_path
from instances.formats.plan import Ceilings
from instances.formats.series import as_samples, encode
from planner.policies.lookup import policy_for
from planner.questions.ratios import safe_ratios
from planner.questions.rightsizing import rightsize
from planner.sources import load_running
from solvers import Budget, Standing
from tests.planner.commands.report.test_report import reported, said, samples

HOURS = np.arange(9 * 24)
LATER = HOURS >= 6 * 24
DAYTIME = HOURS % 24 >= 12


def server(cpu=None, memory=None, **fields):
    shares = {"cpu": cpu, "memory": memory}
    series = {r: encode(as_samples(s + 0.0 * HOURS)) for r, s in shares.items() if s is not None}
    return {"flavor": "four", **fields} | ({"usage": series} if series else {})


def cloud(servers, ratio=2, memory=2**20, flavors=(), hosts=4):
    """Hosts of 16 CPUs, over which the servers are spread."""
    inventories = {"VCPU": {"total": 16, "allocation_ratio": ratio}, "MEMORY_MB": memory}
    return {
        "hosts": [{"name": "acme", "count": hosts, "inventories": inventories | {"DISK_GB": 9999}}],
        "flavors": [{"name": "four", "vcpus": 4, "ram": 4096, "disk": 10}, *flavors],
        "usage": {"start": 0, "step": 3600, "intervals": len(HOURS)},
        "servers": [
            {"name": f"acme-vm{n}", "host": f"acme-{n % hosts + 1}"} | own
            for n, own in enumerate(servers)
        ],
    }


def with_pools(instance):
    loaded = load_running(instance)
    return loaded, Standing(loaded, policy_for(loaded, None, None)).pools


def ratios(instance):
    [pool], finished = safe_ratios(*with_pools(instance), Ceilings(0.8), Budget())
    assert finished
    return pool


def spare(servers, flavors=()):
    found = rightsize(*with_pools(cloud(servers, flavors=flavors)), Budget())
    return [(s.idle, s.would_do) for project in found.projects for s in project.servers]


def test_servers_at_a_fifth_reach_the_ceiling_at_four():
    pool = ratios(cloud([server(0.2)] * 32))
    assert (pool.cpu.safe, pool.cpu.advice, pool.cpu.limited_by) == (4, "raise", "load")
    assert (pool.cpu.at_safe.peak, pool.cpu.at_today.peak, pool.memory) == (0.8, 0.4, None)
    assert (pool.least_hosts_today, pool.least_hosts_after) == (4, 2)


def test_a_project_fills_a_host_alone_although_another_peaks_at_other_hours():
    day, night = server(0.4 * DAYTIME, project="day"), server(0.4 * ~DAYTIME, project="night")
    assert ratios(cloud([day, night] * 16)).cpu.safe == 2
    assert ratios(cloud([day, night | {"project": "day"}] * 16)).cpu.safe == 4


def test_a_ratio_that_the_later_days_refute_is_not_advised():
    cpu = ratios(cloud([server(np.where(LATER, 0.4, 0.1))] * 8, ratio=1)).cpu
    assert (cpu.safe, cpu.limited_by, cpu.at_safe.later_overloaded) == (2, "later_days", 0)


def test_a_lower_ratio_names_the_hosts_that_it_closes():
    cpu = ratios(cloud([server(0.8, host="acme-1")] * 5, ratio=4)).cpu
    assert (cpu.safe, cpu.advice, cpu.closes) == (1, "lower", ("acme-1",))


def test_no_ratio_is_advised_that_leaves_no_room_to_boot_or_evacuate():
    full = cloud([server(0.8)] * 17, ratio=4)
    cpu, text = ratios(full).cpu, said(reported(full))
    assert (cpu.safe, cpu.advice, cpu.at_today.later_overloaded) == (1, "add_hosts", 1)
    assert "needs more hosts first" in text and "cpu_allocation_ratio" not in text


@pytest.mark.parametrize("memory", [None, 0.3])
def test_a_ratio_that_overloads_nothing_is_not_lowered(memory):
    cpu = ratios(cloud([server(0.45, memory)] * 8)).cpu
    assert (cpu.safe, cpu.advice) == (2, "keep")


@pytest.mark.parametrize(("today", "advice"), [(1, "raise"), (16, "keep")])
def test_no_ratio_is_advised_beyond_the_point_where_memory_fills_the_host(today, advice):
    cpu = ratios(cloud([server(0.1)] * 8, ratio=today, memory=40_000)).cpu
    assert (cpu.safe, cpu.advice, cpu.limited_by) == (2.5, advice, "MEMORY_MB")


def test_unmeasured_servers_count_at_full_size():
    cpu = ratios(cloud([server(0.1, project="a"), server(project="b")] * 8)).cpu
    assert (cpu.safe, cpu.measured, cpu.servers) == (1, 8, 16)


@pytest.mark.parametrize(("hour", "limit"), [(5, "load"), (200, "later_days")])
def test_one_hour_sets_the_memory_ratio(hour, limit):
    memory = np.where(hour == HOURS, 0.75, 0.3)
    found = ratios(cloud([server(0.01, memory)] * 8, memory=16384)).memory
    assert (found.safe, found.limited_by) == (1.2, limit)


@pytest.mark.parametrize("share", [0.8, 0.65])
def test_the_cpu_ratio_stays_safe_once_memory_is_overcommitted_too(share):
    pool = ratios(cloud([server(share, 0.6)] * 8, ratio=4, memory=16384))
    assert (pool.memory.advice, pool.memory.safe) == ("raise", 1.5)
    assert (pool.cpu.advice, pool.cpu.safe) == ("lower", 1)


def test_neither_part_answers_without_time():
    loaded, pools = with_pools(cloud([server(0.2)] * 8))
    assert safe_ratios(loaded, pools, Ceilings(), Budget(0)) == ([], False)
    assert rightsize(loaded, pools, Budget(0)) is None


TWO = {"name": "two", "vcpus": 2, "ram": 2048, "disk": 10}
TWO_CPUS = TWO | {"name": "two-cpus", "ram": 4096}


@pytest.mark.parametrize(
    ("one", "flavors", "expected"),
    [
        (server(0.4, 0.4), [TWO_CPUS, TWO], [(False, "two")]),
        (server(0.4, 0.41), [TWO_CPUS, TWO], [(False, "two-cpus")]),
        (server(0.4), [TWO_CPUS, TWO], [(False, "two-cpus")]),
        (server(np.where(HOURS == 215, 0.41, 0.1), 0.1), [TWO], []),
        (server(0.1, 0.1), [TWO | {"disk": 9}], []),
        (server(0.1, 0.1), [TWO | {"extra_specs": {"quota:cpu_shares": "1"}}], []),
        (server(0.1, 0.1), [TWO | {"name": "two-running"}], []),
        (server(0.05), [], [(True, None)]),
        (server(np.where(HOURS == 3, 0.5, 0)), [], []),
        (server(0, status="SHUTOFF"), [TWO], []),
        (server(np.where(LATER, 0, np.nan)), [TWO], []),
        (server(np.where(HOURS < 8 * 24, 0, np.nan)), [TWO], []),
        (server(0, restrictions=[{"reason": "it uses hostpci0 of its own node"}]), [], []),
        (server(), [TWO], []),
    ],
)
def test_which_servers_are_idle_or_oversized(one, flavors, expected):
    assert spare([one, server(1, 1)], flavors) == expected


def test_a_vm_gets_no_size_of_a_container():
    instance = cloud([server(0.1, 0.1)], flavors=[TWO | {"name": "ct-2c-2048m"}])
    found = rightsize(*with_pools(instance | {"policy": "proxmox-basic"}), Budget())
    assert (found.judged, found.projects) == (1, ())


def test_a_server_with_a_gpu_is_never_idle():
    gpu = {"name": "gpu", "vcpus": 4, "ram": 4096, "extra_specs": {"resources:VGPU": "1"}}
    instance = cloud([server(0, flavor="gpu")], flavors=[gpu])
    instance["hosts"][0]["inventories"]["VGPU"] = 1
    assert rightsize(*with_pools(instance), Budget()).judged == 0


def acme(share=0.4):
    servers = [server(share, 0.4, project="acme-shop")] * 24 + [server(0, 0, project="acme-lab")]
    return cloud(servers, ratio=4, flavors=[TWO | {"name": "acme-two"}], hosts=5)


@pytest.fixture(scope="module")
def report():
    return reported(acme())


def test_the_report_gives_the_advice_and_how_to_follow_it(report):
    text = said(report)
    assert "25 of 25 servers with shared CPUs were measured, for 9 days" in text
    assert "lower the CPU ratio from 4 to 2" in text
    assert "cpu_allocation_ratio = 2 " in text
    assert "1 idle and 24 oversized, of 25 servers judged. They could give up 52 vCPUs" in text
    assert "at least 1 host, against at least 2 now. That is a bound" in text
    gauges = samples(report)
    assert (gauges["pool_safe_cpu_ratio", "all hosts"], gauges["cloud_idle_servers",]) == (2, 1)


def test_a_cluster_gets_the_option_of_the_import():
    text = said(reported(acme() | {"policy": "proxmox-basic"}))
    assert "--cpu-ratio 2 " in text
    assert "cpu_allocation_ratio" not in text


def test_the_advice_hides_its_names():
    hidden = reported(acme(0.8) | {"name": "acme"}, anonymize=True)
    assert hidden.ratios[0].cpu.closes
    assert hidden.rightsizing.projects
    assert "acme" not in json.dumps(hidden.to_dict()) + said(hidden)


def test_advice_is_compared_only_with_a_report_that_has_it(report):
    def changed(earlier):
        changes = reported(acme(0.2), since=earlier).since.changes
        return {c.figure: (c.before, c.now) for c in changes if "ratio" in c.figure}

    saved = report.to_dict()
    assert changed(saved)["safe_cpu_ratio"] == (2, 4)
    assert not changed({k: v for k, v in saved.items() if k not in ("load", "ratios")})


def test_without_its_usage_the_example_has_its_old_answers():
    example = json.loads(example_path("running-cloud").read_text())
    for part in example, *example["servers"]:
        del part["usage"]
    found = planner.cloud_report(example, time_limit=300)
    plan = found.reclaim
    assert (plan.hosts, len(plan.moves), plan.cost_freed) == (8, 24, 41_000)
    assert found.load is found.ratios is found.rightsizing is None


@pytest.mark.parametrize(("share", "is_named"), [(0.9, True), (0.7, False)])
def test_the_summary_names_a_host_that_is_overloaded_today(share, is_named):
    """By day, five servers ask for 18 or 14 of its 16 CPUs."""
    report = reported(cloud([server(share * DAYTIME, host="acme-1")] * 5))
    assert ("acme-1 is overloaded 50.00% of the time" in said(report)) == is_named
