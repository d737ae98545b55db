"""A policy's filters as rules: judged by the real Nova's recordings, and by planted violations."""

import json

import pytest

from instances.formats.caveats import texts
from instances.formats.json_file import read_json
from instances.formats.result_file import parse_result
from instances.model.rules import Rules
from instances.nova.config import NovaConfig
from instances.nova.host_filters import HOST_FILTERS
from instances.nova.operators import satisfies
from instances.nova.reader import read_nova_conf
from instances.nova.rules import nova_rules
from instances.resolve import read_cloud
from solvers.verify import check, existing_violations
from tests.paths import TESTS
from tests.solvers.verify.clouds import broken, cloud_of, guest, on

CASES = sorted((TESTS / "nova" / "cases").iterdir())
SSD = {"aggregate_instance_extra_specs:ssd": "true"}


def ruled(guests, filters=(), metadata=None, **options):
    """The metadata is on h-1 only."""
    aggregate = {"name": "a", "hosts": ["h-1"], "metadata": metadata or {}}
    cloud = cloud_of(guests, top={"aggregates": [aggregate]})
    config = NovaConfig().with_options({"enabled_filters": filters, **options})
    return cloud.under(nova_rules(config).on(cloud))


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def recorded(request):
    cloud = read_cloud(request.param / "instance.json")
    config = read_nova_conf(request.param / "nova.conf")
    return cloud, config, request.param / "expected.json"


def test_nova_breaks_none_of_its_own_filter_rules(recorded):
    cloud, config, expected = recorded
    placements = parse_result(read_json(expected)).placements
    under_rules = check(cloud.under(nova_rules(config).on(cloud)), placements)
    assert under_rules == check(cloud, placements)


def test_each_filter_leaves_the_hosts_that_novas_did(recorded):
    cloud, config, expected = recorded
    for step in json.loads(expected.read_text())["steps"]:
        request, before = cloud.request_named[step["request"]], step["placement"]
        for name, after in step["filters"].items():
            if refuses := HOST_FILTERS.get(name):
                hosts = [cloud.hosts[cloud.host_index[host]] for host in before]
                passed = [host.name for host in hosts if not refuses(request, host, config)]
                assert passed == after, (request.name, name)
            before = after


def test_the_prefilters_leave_the_hosts_that_placement_returned():
    [case] = [case for case in CASES if case.name == "prefilters-1"]  # every host has room there
    cloud = read_cloud(case / "instance.json")
    rules = nova_rules(read_nova_conf(case / "nova.conf")).on(cloud)
    for step in json.loads((case / "expected.json").read_text())["steps"]:
        request = cloud.request_named[step["request"]]
        traits = request.demand.groups[0].required
        able = [host for host in cloud.hosts if traits <= host.hardware.root.traits]
        assert [h.name for h in able if not rules.refusal(request, h)] == step["placement"]


def test_equal_keys_get_equal_answers(recorded):
    cloud, config, _ = recorded
    for rules in (nova_rules(config), nova_rules(config).on(cloud)):
        seen = {}
        for request in cloud.requests:
            for host in cloud.hosts:
                key = request.demand, rules.guest_key(request), host.hardware, rules.host_key(host)
                answer = rules.refusal(request, host) is None, rules.guest_limit(host)
                assert seen.setdefault(key, answer) == answer


@pytest.mark.parametrize(
    ("name", "asking", "metadata", "refuser"),
    [
        ("AggregateInstanceExtraSpecsFilter", guest(SSD), {"ssd": "false, true"}, "h-2"),
        ("AggregateMultiTenancyIsolation", guest(), {"filter_tenant_id": "red"}, "h-1"),
        ("AggregateTypeAffinityFilter", guest(), {"instance_type": "other"}, "h-1"),
        ("AggregateIoOpsFilter", guest(), {"max_io_ops_per_host": "0"}, "h-1"),
        ("AggregateNumInstancesFilter", guest(), {"max_instances_per_host": "0"}, "h-1"),
        ("ComputeCapabilitiesFilter", guest({"capabilities:host": "h-1"}), {}, "h-2"),
        (
            "AggregateImagePropertiesIsolation",
            guest(image_properties={"os_type": "linux"}),
            {"os_type": "windows"},
            "h-1",
        ),
    ],
)
def test_a_planted_violation_is_found_only_under_its_filter(name, asking, metadata, refuser):
    cloud = ruled([asking], [name], metadata)
    for host in ("h-1", "h-2"):
        assert broken(cloud, on(host=host)) == [name] * (host == refuser)
    assert broken(ruled([asking], [], metadata), on(host=refuser)) == []
    assert len({cloud.rules.host_key(host) for host in cloud.hosts}) == 2


def test_the_tenant_prefilter_confines_only_the_projects_that_it_lists():
    guests, metadata = [guest(project="red"), guest(project="blue")], {"filter_tenant_id": "red"}
    options = {"limit_tenants_to_placement_aggregate": True}
    assert broken(ruled(guests, [], metadata, **options), *[on(host="h-2")] * 2) == ["prefilter"]
    options["placement_aggregate_required_for_tenants"] = True
    assert broken(ruled(guests, [], metadata, **options), on(), on()) == ["prefilter"]


def test_the_guest_limit_counts_servers_and_frees_departures():
    guests = [guest(host="h-1"), guest(arrive=0, depart=2), guest(arrive=1), guest(arrive=2)]
    cloud = ruled(guests, ["NumInstancesFilter"], max_instances_per_host=2)
    assert broken(cloud, on(), on(), on()) == ["NumInstancesFilter"]
    assert broken(cloud, on(), on(host="h-2"), on()) == []


def test_servers_past_the_guest_limit_give_a_warning():
    guests = [guest(host="h-1"), guest(host="h-1"), guest()]
    [warning] = texts(
        existing_violations(ruled(guests, ["NumInstancesFilter"], max_instances_per_host=1))
    )
    assert "h-1 (2, of at most 1)" in warning


def test_policies_that_add_the_same_rules_are_equal():
    stock, cloud = NovaConfig(), cloud_of([guest()])
    tuned = stock.with_options({"ram_weight_multiplier": -1, "max_instances_per_host": 3})
    assert nova_rules(stock) == nova_rules(tuned)
    assert nova_rules(stock).on(cloud) == Rules()


def test_what_no_filter_applies_is_named():
    def named(filters):
        specs = SSD | {"capabilities:cpu_info:vendor": "AMD"}
        cloud = ruled([guest(specs)], filters, {"filter_tenant_id": "red"})
        return [caveat.not_modelled.split()[-1] for caveat in cloud.rules.unapplied(cloud)]

    assert named([]) == [*SSD, "capabilities:cpu_info:vendor", "filter_tenant_id"]
    assert named(list(HOST_FILTERS)) == ["capabilities:cpu_info:vendor"]


def test_a_missing_key_comes_with_its_near_miss():
    cloud = ruled([guest(SSD)], ["AggregateInstanceExtraSpecsFilter"], {"SSD": "true"})
    assert "did you mean 'SSD'" in cloud.rules.refusal(cloud.requests[0], cloud.hosts[0])[1]


@pytest.mark.parametrize(
    ("wish", "good", "bad"),
    [
        ("= 3", "10", "2"),
        ("== 3", "3.0", "three"),
        ("s< b", "a", "b"),
        ("<in> ssd", "nvme ssd", "hdd"),
        ("<all-in> a b", "b a", "a"),
        ("<or> a <or> b", "b", "<or>"),
        ("> 3", "> 3", "4"),
    ],
)
def test_operators(wish, good, bad):
    assert (satisfies(good, wish), satisfies(bad, wish)) == (True, False)
