import copy
import json

import pytest

CELLS = [{"node": n, "total_cpu": 8, "memory_huge_total_mb": 16384.0} for n in (0, 1)]
SNAPSHOT = {
    "cluster_list": [
        {
            "host_info": [{"node_id": f"pm_{n}", "status": status, "numa": CELLS}],
            "vm_instance": [
                {
                    "instance_id": f"vm_{n}",
                    "host_id": f"pm_{n}",
                    "numa": [{"node": cell, "cpu": 4, "mem_mb": 8192.0} for cell in cells],
                    "allow_migration": not n,
                }
            ],
        }
        for n, (status, cells) in enumerate([("ACTIVE", [1]), ("DOWN", [0, 1])])
    ]
}


def test_each_vm_keeps_its_host_and_cells(run, saved):
    found = json.loads(run("import", "bytedance", saved(SNAPSHOT)).out)
    assert [host.get("enabled", True) for host in found["hosts"]] == [True, False]
    assert found["hosts"][0]["inventories"] == {
        "PCPU": {"total": 16},
        "MEMORY_MB": {"total": 32768},
    }
    servers = [(s["flavor"], s["host"], s["cells"]) for s in found["servers"]]
    assert servers == [("c4m8", "pm_0", [1]), ("c8m16n2", "pm_1", [0, 1])]
    assert [bool(server.get("restrictions")) for server in found["servers"]] == [False, True]


@pytest.mark.parametrize(("key", "value"), [("numa", []), ("host_id", "pm_9")])
def test_a_bad_vm_is_named(key, value, run, saved):
    broken = copy.deepcopy(SNAPSHOT)
    broken["cluster_list"][0]["vm_instance"][0][key] = value
    done = run("import", "bytedance", saved(broken))
    assert done.code == 2 and (value or key) in done.err
