"""Counterexamples of seeded tiny clouds, against exhaustive search."""

import pytest

import planner
from solvers.verify import check
from tests.brute_force import valid_alone
from tests.tiny import tiny_cloud

OBJECTIVES = "admitted", "soft_misses", "host_cost"


def packings(cloud, requests, fixed, all_needed):
    """The verdict on every valid packing that begins with `fixed`."""
    options = [valid_alone(cloud, request) for request in requests]

    def extend(verdict, depth):
        if depth == len(options):
            yield verdict
            return
        for placement in options[depth]:
            if not (longer := check(cloud, [*verdict.valid, placement])).violations:
                yield from extend(longer, depth + 1)
        if not all_needed:
            yield from extend(verdict, depth + 1)

    return extend(check(cloud, fixed), 0)


def arrivals(cloud):
    return [request for arrives, request in cloud.timeline() if arrives]


def figures(cloud, policy, objective, decided=0):
    """The policy's figure, and the best that is left after so many of its decisions."""
    cloud = cloud.under(planner.find_policy(policy).rules)
    own = check(cloud, planner.simulate(cloud, policy).placements)
    made, order = {placed.request: placed for placed in own.valid}, arrivals(cloud)
    fixed = [made[r.name] for r in order[:decided] if r.name in made]
    if objective == "admitted":
        best = max(v.admitted for v in packings(cloud, order[decided:], fixed, False))
    else:
        every = packings(cloud, [r for r in order[decided:] if r.name in made], fixed, True)
        best = min(getattr(v, objective) for v in every if v.soft_misses <= own.soft_misses)
    return getattr(own, objective), best


def one_fewer(document):
    for kind in ("requests", "servers"):
        for entry in document.get(kind, ()):
            yield document | {kind: [other for other in document[kind] if other is not entry]}
    for name in (host["name"] for host in document["hosts"] if len(document["hosts"]) > 1):
        rest = {
            kind: [e | {"hosts": [h for h in e.get("hosts", ()) if h != name]} for e in listed]
            for kind in ("aggregates", "shared_providers")
            if (listed := document.get(kind))
        }
        rest["hosts"] = [host for host in document["hosts"] if host["name"] != name]
        rest["servers"] = [s for s in document.get("servers", ()) if s["host"] != name]
        yield document | rest


@pytest.mark.parametrize("seed", range(36))
def test_the_loss_is_real_and_minimal_and_turns_where_stated(seed):
    cloud, policy = tiny_cloud(seed), ("nova", "worst-fit", "nova-pack")[seed % 3]
    report = planner.counterexample(cloud, policy, workers=1)
    lost = next((o for o in OBJECTIVES if len(set(figures(cloud, policy, o))) > 1), None)
    assert report.status == ("minimal" if lost else "no_regret")
    if not lost:
        return
    loss, document = report.loss, report.loss.instance.to_dict()
    small = planner.load(document)
    assert loss.objective == lost
    assert (loss.achieved, loss.best) == figures(small, policy, lost)
    assert loss.achieved != loss.best
    assert not check(small, loss.better).violations
    for smaller in one_fewer(document):
        achieved, best = figures(planner.load(smaller), policy, lost)
        assert achieved == best
    turn = [request.name for request in arrivals(small)].index(loss.turning_point.request)
    assert figures(small, policy, lost, turn)[1] == loss.best
    assert figures(small, policy, lost, turn + 1)[1] != loss.best
