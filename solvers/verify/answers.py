"""A stored answer from any source: a packing, or a plan of moves."""

from fractions import Fraction
from typing import Any, NamedTuple

from instances.formats.result import Violation
from instances.formats.result_file import parse_plan, parse_result
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.rules import Rules
from instances.nova.config import NovaConfig
from solvers.verify.claims import verify_result
from solvers.verify.plan import verify_plan


class Verified(NamedTuple):
    """What an answer breaks, and its true figures."""

    violations: tuple[Violation, ...]
    values: dict[str, int | Fraction]
    cloud: Cloud
    """Its requests are those of the packing, or the servers that the plan moves."""
    placed: set[str]


def verify_answer(
    cloud: Cloud, document: Any, is_plan: bool, rules: Rules, config: NovaConfig | None
) -> Verified:
    if is_plan:
        plan, stated = parse_plan(document)
        violations, values = verify_plan(Mobility(cloud, config), plan, stated, rules)
        names = {move.server for move in plan.moves}
        moved = (server.as_request() for server in cloud.servers if server.name in names)
        return Verified(violations, values, cloud.with_requests(moved).under(rules), names)
    claimed = parse_result(document)
    found = verify_result(cloud, claimed)
    last = "host_cost" if found.peak_load is None else "peak_load"
    values = {name: getattr(found, name) for name in ("admitted", "soft_misses", last)}
    return Verified(found.violations, values, cloud, {p.request for p in claimed.placements})
