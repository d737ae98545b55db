"""The service of a fleet whose requests have no value."""

import pytest

import planner


def test_sizes_measure_the_service_where_every_value_is_0():
    # The small guest has a third of the CPUs that are asked for, and keeps the large one out.
    flavors = [{"name": f"c{n}", "vcpus": n, "ram": 1} for n in (4, 8)]
    document = {
        "hosts": [{"name": "h", "inventories": {"VCPU": 8, "MEMORY_MB": 1024}}],
        "flavors": flavors,
        "requests": [{"name": own["name"], "flavor": own["name"], "value": 0} for own in flavors],
    }
    [policy] = planner.regret(document, ["nova"], fleet=True, workers=1).to_dict()["policies"]
    fleet = policy["fleet_needed"]
    assert (fleet["measure"], fleet["service"]) == ("size", pytest.approx(1 / 3))
