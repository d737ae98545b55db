import pytest

import planner
from planner.commands.regret.finding import finding

VF = {"name": "vf", "vendor_id": "8086", "product_id": "154c"}
CLOUD = {
    "hosts": [{"name": "h", "inventories": {"VCPU": 4, "MEMORY_MB": 4096}}],
    "pci_aliases": [VF | {"numa_policy": "required"}],
    "flavors": [{"name": "f", "vcpus": 2, "ram": 1024}],
    "server_groups": [{"name": "ha", "policy": "affinity"}],
    "requests": [{"name": "r", "flavor": "f", "count": 3, "group": "ha"}],
}


@pytest.mark.parametrize(
    ("conf", "warning"),
    [
        ('[pci]\nalias = {"name": "vf", "vendor_id": "8086", "product_id": "154c"}', "alias vf"),
        ("[DEFAULT]\ndefault_schedule_zone = az1", "default_schedule_zone is not modelled"),
        ("[filter_scheduler]\nenabled_filters = ComputeFilter", "refuses every member of ha"),
    ],
)
def test_a_conf_at_odds_with_the_instance_is_named(conf, warning, tmp_path):
    (path := tmp_path / "nova.conf").write_text(conf)
    for answer in (planner.regret(CLOUD, path), planner.solve(CLOUD, policy=path)):
        assert any(warning in line for line in answer.warnings)


def test_the_finding_owns_up_to_violations():
    assert "1 placement that the rules forbid" in finding(
        planner.regret(CLOUD, "proxmox:unchecked=true")
    )


def test_shuffles_that_cannot_change_the_order_say_so():
    timed = CLOUD | {"requests": [{"name": f"r{n}", "flavor": "f", "arrive": n} for n in range(3)]}
    assert any(
        "no two requests" in line for line in planner.regret(timed, "nova", shuffles=2).warnings
    )
