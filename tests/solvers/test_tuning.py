"""Fitting the weigher, on clouds where arithmetic gives the answer."""

import random

import planner
from instances.formats.schema import parse_instance
from instances.resolve import resolve
from planner.policies.lookup import policy_for
from solvers import Budget, WeigherFitter

HOST = {"name": "host", "count": 4, "inventories": {"VCPU": 16, "MEMORY_MB": 65536}}
FLAVORS = [{"name": "small", "vcpus": 2, "ram": 8192}, {"name": "whole", "vcpus": 16, "ram": 65536}]


def shuffled(seed, hosts=(HOST,), flavors=FLAVORS):
    """Sixteen small guests and two whole ones just fill the hosts."""
    names = random.Random(seed).sample(["small"] * 16 + ["whole"] * 2, 18)
    requests = [{"name": f"vm{n}", "flavor": name} for n, name in enumerate(names)]
    return resolve(parse_instance({"hosts": hosts, "flavors": flavors, "requests": requests}))


def fit(cloud, **options):
    return WeigherFitter(cloud, policy_for(cloud)).fit(Budget(60, workers=1), **options)


def test_it_keeps_whole_hosts_free_in_orders_that_it_did_not_see():
    fitted = fit(shuffled(0))
    assert fitted.complete and not fitted.is_proposal
    admitted = {
        policy: [len(planner.simulate(shuffled(n), policy).valid_placements) for n in range(1, 6)]
        for policy in ("nova", fitted.policy)
    }
    assert admitted[fitted.policy] == [18] * 5
    assert min(admitted["nova"]) == 16


def test_the_same_seed_gives_the_same_weights_on_any_number_of_cores():
    cloud = shuffled(0)
    on_two = WeigherFitter(cloud, policy_for(cloud)).fit(Budget(60, workers=2))
    assert on_two.policy.config == fit(cloud).policy.config


def test_only_a_proposal_knows_child_providers():
    cards = [{"name": f"gpu{n}", "inventories": {"VGPU": 4}} for n in range(2)]
    flavors = [FLAVORS[0] | {"extra_specs": {"resources:VGPU": "1"}}, FLAVORS[1]]
    cloud = shuffled(0, [HOST | {"providers": cards}], flavors)
    stock, proposal = fit(cloud), fit(cloud, providers=True)
    assert not stock.policy.config.room_settings.reads_providers
    assert proposal.is_proposal and proposal.policy.config.room_settings.reads_providers
