"""The measured load in a scenario: after its requests, and once its room is filled."""

import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from instances.formats import limits
from instances.formats.json_fields import json_value
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request, Server
from instances.studies.borrowed import Borrowed, Loan
from instances.studies.guests import new_like
from planner.commands.whatif.runs import STAGES
from planner.questions.load import LoadState, coverage_of, load_state
from planner.questions.load_view import load_chart
from planner.questions.replay import simulate
from solvers import Budget, Policy, Standing


def measure_load(
    today: Cloud,
    scenario: Cloud,
    placements: Sequence[Placement],
    evicted: Mapping[str, str],
    policy: Policy,
    budget: Budget,
) -> dict[str, Any]:
    """The run's `load` and its curves, as plain data. `filled` is None if time ran out.

    `today` is the measured base as it runs. The placements are the policy's, of the scenario's
    requests. `evicted` names the server behind each request that comes from a removed host.
    """
    budget.announce("replaying the measured load")
    named = {server.name: server for server in today.servers}
    behind = {s.spec.request: s for s in today.servers if s.spec and s.spec.request}
    behind |= {request: named[server] for request, server in evicted.items()}
    lenders = _Lenders(today, scenario, policy, budget.seed)
    staying = [p for p in placements if scenario.request_named[p.request].depart is None]
    placed = lenders.booted(scenario, staying, behind)
    times = budget.timetable(placed=1, filling=3, filled=1)
    states: dict[str, LoadState | None] = dict.fromkeys(STAGES)
    states["placed"] = load_state(Standing(placed, policy, budget.seed), times["placed"])
    if full := _filled(placed, today, lenders, policy, times["filling"]):
        states["filled"] = load_state(Standing(full, policy, budget.seed), times["filled"])
    chart = load_chart({name: state.replay for name, state in states.items() if state})
    added = len(full.servers) - len(placed.servers) if full else None
    load = {"coverage": coverage_of(today), **states, "guests_added": added}
    curves = {curve.label: [curve.x, curve.y] for curve in chart.curves}
    return {"load": json_value(load), "load_curves": curves}


class _Lenders:
    """Gives each new server of a scenario the series of one of today's."""

    def __init__(self, today: Cloud, scenario: Cloud, policy: Policy, seed: int) -> None:
        assert today.measured
        self._measured, self._scenario, self._policy = today.measured, scenario, policy
        self._rng, self._loans = random.Random(seed), dict[str, Loan]()
        self._vcpus = {flavor.name: flavor.vcpus for flavor in today.flavors}
        self._all = list(filter(today.measured.is_measured, today.servers))
        self._of_flavor = defaultdict[str, list[Server]](list)
        for server in self._all:
            self._of_flavor[server.demand.flavor.name].append(server)

    def booted(
        self, cloud: Cloud, placements: Sequence[Placement], behind: Mapping[str, Server]
    ) -> Cloud:
        """The cloud with these requests running. Each takes a series from `behind`, or a draw."""
        after = cloud.commit(placements)
        for placement, new in zip(placements, after.servers[len(cloud.servers) :], strict=True):
            own = behind.get(placement.request)
            self._loans[new.name] = Loan(own, own.demand.flavor.vcpus) if own else self._drawn(new)
        return replace(after, requests=(), measurements=Borrowed(self._measured, self._loans))

    def _drawn(self, new: Server) -> Loan:
        """Its series is a share of its flavor as that is today, whatever the scenario makes it."""
        flavor = new.demand.flavor
        like = self._of_flavor.get(flavor.name) or self._in_pool_of[new.placement.host]
        return Loan(self._rng.choice(like or self._all), self._vcpus.get(flavor.name, flavor.vcpus))

    @cached_property
    def _in_pool_of(self) -> dict[str, list[Server]]:
        found: dict[str, list[Server]] = {}
        for hosts in (set(pool.hosts) for pool in Standing(self._scenario, self._policy).pools):
            servers = [server for server in self._all if server.placement.host in hosts]
            found |= dict.fromkeys(hosts, servers)
        return found


def _filled(
    cloud: Cloud, today: Cloud, lenders: _Lenders, policy: Policy, budget: Budget
) -> Cloud | None:
    """The policy boots copies of today's servers, in random order, until it refuses every kind."""
    assert today.measured
    rng, copies = random.Random(budget.seed), 1
    models = [(cloud.guests(new_like(s.spec))[0], s) for s in today.servers if s.spec]
    while models:
        if not budget.remaining or len(cloud.servers) > limits.GUESTS:
            return None
        drawn = rng.sample(models * copies, len(models) * copies)
        requests, behind = [], {}
        for number, (guest, server) in enumerate(drawn):
            requests.append(replace(guest, name=f"new-{copies}-{number}"))
            if today.measured.is_measured(server):
                behind[requests[-1].name] = server
        asked = cloud.with_requests(requests)
        outcome = simulate(asked, policy, budget.seed, budget)
        if outcome.undecided:
            return None
        valid = outcome.valid_placements
        cloud, housed = lenders.booted(asked, valid, behind), {p.request for p in valid}
        refused = {_kind(request) for request in requests if request.name not in housed}
        models = [(guest, server) for guest, server in models if _kind(guest) not in refused]
        copies *= 2
    return cloud


def _kind(guest: Request) -> Hashable:
    return guest.demand, guest.zone, guest.project
