"""Edits of a cloud, and what it can be asked."""

import pytest

from instances.errors import InputError
from instances.formats.result import Placement
from solvers import check
from tests.instances.documents import PINNED, cloud, flavor, guest, host


def names(things):
    return [thing.name for thing in things]


def three_hosts(**changes):
    return cloud(hosts=[host(count=2), host(name="spare")], **changes)


def test_evicted_servers_come_first_in_file_order_with_free_names():
    servers = [guest(name=name, host="spare", value=3) for name in ("vm", "vm.2", "stays")]
    before = three_hosts(servers=servers, requests=[guest(arrive=5)])
    after = before.evict(before.servers[1::-1])
    assert [(r.name, r.arrive, r.value) for r in after.requests] == [
        ("vm.3", 4, 3),
        ("vm.2", 4, 3),
        ("vm", 5, 1),
    ]
    assert names(after.servers) == ["stays"]


def test_an_evicted_server_gives_back_its_allocations_and_ends_its_migration():
    held = [{"consumer": name, "host": "compute-1"} for name in ("uuid", "move", "leak")]
    before = three_hosts(
        servers=[guest(name="old", id="uuid", host="spare")],
        allocations=held,
        migrations=[{"id": "move", "server": "uuid"}, {"id": "other", "server": "unknown"}],
    )
    after = before.evict(before.servers)
    assert [held.consumer for held in after.allocations] == ["leak"]
    assert [move.id for move in after.migrations] == ["other"]
    assert three_hosts().evict(()).migrations is None


def test_a_committed_request_runs_and_holds_its_resources():
    before = cloud(
        flavors=[flavor(PINNED)],
        servers=[guest(host="compute", cells=[0])],
        requests=[guest(value=2, project="p"), guest(name="next")],
    )
    after = before.commit([Placement("vm", "compute", (0,))])
    new = after.servers[1]
    assert (new.name, new.placement.request, new.value, new.project) == ("vm.2", "vm.2", 2, "p")
    assert new.resources == {"PCPU": 4, "MEMORY_MB": 4096}
    assert names(after.requests) == ["next"]
    assert check(after, [Placement("next", "compute", (0,))]).violations  # 12 of 8 CPUs
    assert not check(after, [Placement("next", "compute", (1,))]).violations


def test_an_open_page_size_avoids_the_pages_that_running_servers_hold():
    cell = {"id": 0, "shared_cpus": 8, "memory_mb": 16384, "hugepages": {"1GB": 4, "2MB": 2048}}
    before = cloud(
        hosts=[host(cells=[cell])],
        flavors=[flavor({"hw:mem_page_size": "large"})],
        servers=[guest(name="old", host="compute")],
    )
    after = before.commit([Placement("vm", "compute", (0,))])
    assert [s.placement.page_sizes_kb for s in after.servers] == [(1024**2,), (2048,)]


def test_hosts_that_go_take_their_servers_and_leave_their_aggregates():
    before = three_hosts(
        servers=[guest(host="compute-1")], aggregates=[{"name": "a", "hosts": ["compute"]}]
    )
    after = before.only_hosts(["spare", "compute-2"])
    assert (names(after.hosts), after.servers) == (["compute-2", "spare"], ())
    assert (before.aggregate_members, after.aggregate_members) == ({"a": [0, 1]}, {"a": [0]})
    assert before.hosts_named(["spare", "compute"]) == ["spare", "compute-1", "compute-2"]
    assert after.hosts_named(["compute"]) == ["compute-2"]
    with pytest.raises(InputError, match="did you mean 'spare'"):
        after.hosts_named(["spar"])


def test_a_new_guest_joins_the_clouds_own_group():
    made = cloud(server_groups=[{"name": "web", "policy": "affinity"}])
    new = made.guest("small", group="web", depart=2)
    assert (new.name, new.group) == ("small", made.groups["web"])
    assert new.demand is made.guest("small").demand
    assert made.with_requests([new]).is_timed and not made.is_timed
    with pytest.raises(InputError, match="no flavor is named 'big'"):
        made.guest("big")
