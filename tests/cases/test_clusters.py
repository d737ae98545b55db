"""Plans for Proxmox clusters that HA's own actions could make harmful."""

import planner

MANAGED = {"proxmox:ha-state": "started"}
NODE = {"inventories": {"VCPU": 16, "MEMORY_MB": 65536}}


def test_a_wave_counts_on_no_room_that_a_guest_fails_back_to():
    """Two guests of 40 GiB never fit on one node, and each returns to its own after a wave."""
    priorities = {"a": {"a": 2, "b": 1}, "b": {"a": 1, "b": 2}, "c": {"a": 1, "b": 1}}
    cluster = {
        "policy": "proxmox-basic",
        "hosts": [NODE | {"name": n, "node_priorities": own} for n, own in priorities.items()],
        "flavors": [
            {"name": n, "vcpus": 2, "ram": 40960, "node_affinity": {"rule": n}} for n in "ab"
        ],
        "servers": [
            {"name": f"on-{n}", "flavor": n, "host": n, "image_properties": MANAGED} for n in "ab"
        ],
    }
    report = planner.moves(cluster, waves=1)
    assert not any(wave.stopped for wave in report.waves)
    for move in report.moves:
        assert move.target in ("c", move.server.removeprefix("on-"))


def test_a_guest_s_only_replica_stays_on():
    replicas = {"n1": "n4", "n2": "n5", "n3": "n1"}
    only = {"reason": "it has replicas", "forbids": ["live", "restart"]}
    cluster = {
        "policy": "proxmox-basic",
        "hosts": [NODE | {"name": f"n{n}"} for n in range(1, 6)],
        "flavors": [{"name": "vm", "vcpus": 2, "ram": 4096}],
        "servers": [
            {"name": f"on-{home}", "flavor": "vm", "host": home, "image_properties": MANAGED}
            | {"restrictions": [only | {"except_to": [home, replica]}]}
            for home, replica in replicas.items()
        ],
    }
    assert planner.moves(cluster, reclaim=True).emptied == ()
    assert len(planner.moves(cluster, reclaim=True, spare=0).emptied) == 2
