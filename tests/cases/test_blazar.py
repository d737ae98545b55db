"""Blazar's filter. Each of four hosts has memory for eight guests, and one guest runs on c-1."""

import pytest

import planner

CLOUD = {
    "hosts": [{"name": "c", "count": 4, "inventories": {"VCPU": 64, "MEMORY_MB": 8192}}],
    "flavors": [{"name": "m", "vcpus": 1, "ram": 1024}],
    "servers": [{"name": "s", "flavor": "m", "host": "c-1"}],
}
FREEPOOL = {"name": "freepool", "hosts": ["c-3", "c-4"]}
LEASE = {"name": "1f", "hosts": ["c-4"], "metadata": {"availability_zone": "blazar_1f"}}


@pytest.fixture
def options(tmp_path):
    def options(more=""):
        filters = "enabled_filters = ComputeFilter,AggregateInstanceExtraSpecsFilter,BlazarFilter"
        (path := tmp_path / "nova.conf").write_text(f"[filter_scheduler]\n{filters}\n{more}")
        return {"policy": path, "workers": 1}

    return options


@pytest.mark.parametrize(
    ("aggregates", "more", "fits"),
    [
        ([], "", 31),
        ([FREEPOOL], "", 15),
        ([LEASE], "", 23),
        ([FREEPOOL | {"name": "idle"}], "", 31),
        ([FREEPOOL | {"name": "idle"}], "[blazar:physical:host]\naggregate_freepool_name=idle", 15),
    ],
)
def test_a_guest_without_a_reservation_stays_off_its_hosts(options, aggregates, more, fits):
    found = planner.capacity(CLOUD | {"aggregates": aggregates}, **options(more)).to_dict()
    [answer] = found["flavors"]
    assert answer["policy_range"] == answer["range"] == {"low": fits, "high": fits}


def test_the_flavor_of_a_reservation_uses_them(options):
    specs = {"aggregate_instance_extra_specs:reservation": "2e"}
    reserved = {"name": "2e", "hosts": ["c-4"], "metadata": {"reservation": "2e"}}
    flavors = [*CLOUD["flavors"], {"name": "r", "vcpus": 1, "ram": 1024, "extra_specs": specs}]
    cloud = CLOUD | {"aggregates": [FREEPOOL, reserved], "flavors": flavors}
    answer = planner.capacity(cloud, **options()).to_dict()["flavors"][1]
    assert answer["policy_range"] == answer["range"] == {"low": 8, "high": 8}


@pytest.mark.parametrize(("aggregate", "unknown"), [(FREEPOOL, False), (LEASE, True)])
def test_only_a_lease_puts_evacuations_in_doubt(options, aggregate, unknown):
    assert bool(planner.failures(CLOUD | {"aggregates": [aggregate]}, **options()).doubt) == unknown


def test_its_empty_hosts_stay_on(options):
    cloud = CLOUD | {"aggregates": [FREEPOOL]}
    assert planner.moves(cloud, reclaim=True, spare=0, **options()).plan.emptied == ("c-2",)
    report = planner.cloud_report(cloud, **options())
    assert not report.doubt and not any(pool.switch_off for pool in report.pools)


@pytest.mark.parametrize(("aggregate", "fits"), [(FREEPOOL, 15), (LEASE, 23)])
def test_anonymize_leaves_blazar_its_hosts(options, aggregate, fits):
    hidden = planner.reshape(CLOUD | {"aggregates": [aggregate]}, anonymize=True)
    assert "1f" not in str(hidden)
    [answer] = planner.capacity(hidden, **options()).to_dict()["flavors"]
    assert answer["range"] == {"low": fits, "high": fits}


def test_anonymize_leaves_blazar_its_own_prefix_and_reservations():
    policy = (
        "nova:enabled_filters=AggregateInstanceExtraSpecsFilter,BlazarFilter,blazar_az_prefix=acme"
    )
    lease = LEASE | {"metadata": {"availability_zone": "acme1f", "reservation": "secret"}}
    specs = {"aggregate_instance_extra_specs:reservation": "secret"}
    flavors = [*CLOUD["flavors"], {"name": "r", "vcpus": 1, "ram": 1024, "extra_specs": specs}]
    cloud = CLOUD | {"aggregates": [lease], "flavors": flavors, "policy": policy}
    hidden = planner.reshape(cloud, anonymize=True)
    assert "acme" not in str(hidden) and "secret" not in str(hidden)
    answers = planner.capacity(hidden, workers=1).to_dict()["flavors"]
    assert [answer["range"]["low"] for answer in answers] == [23, 8]
