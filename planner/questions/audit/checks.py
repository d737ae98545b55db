"""Runs every check for as long as there is time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from instances.formats.caveats import REPLAY, Caveat, merged
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.ha import is_cluster
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from instances.nova import gaps
from instances.nova.config import NOVA, NovaConfig
from instances.nova.releases import Release
from planner.questions.audit import settings
from planner.questions.audit.allocations import allocation_faults
from planner.questions.audit.broken_limits import broken_limits
from planner.questions.audit.codes import KINDS, SEVERITIES
from planner.questions.audit.findings import Audit, Finding
from planner.questions.audit.flavors import FlavorAudit
from planner.questions.audit.hidden import hidden_capacity
from planner.questions.audit.weighers import weigher_findings
from planner.questions.probing import guest_of, probe_of
from solvers import Budget, NovaPolicy, Policy, Standing


def audit_cloud(cloud: Cloud, policy: Policy | None, release: Release, budget: Budget) -> Audit:
    """`policy` has the cloud's nova.conf, if that is known."""
    config = (policy and policy.nova_config) or NOVA.in_release(release)
    flavors = FlavorAudit(cloud, config, config_known=policy is not None)
    findings = [
        *allocation_faults(cloud),
        *settings.dead_ratios(cloud, release),
        *settings.scale_findings(cloud, config),
    ]
    demands, surplus = flavors.demands, [found.surplus for found in findings if found.surplus]
    if policy:
        findings += settings.conf_findings(config)
        findings += settings.unread(cloud, config, demands)
        findings += settings.missing_filters(cloud, config, demands)
    skipped = []

    def in_time(what: str) -> bool:
        budget.announce(f"checking {what}")
        if late := not budget.remaining:
            skipped.append(what)
        return not late

    if in_time("hosts over capacity and broken server groups"):
        findings += broken_limits(Standing(cloud, NovaPolicy("audit", config)))
    findings += flavors.findings(budget)
    if flavors.untried:
        skipped.append(f"whether {some_of(flavors.untried)} can boot")
    has_nova = policy is not None or not is_cluster(cloud)
    probe = probe_of(cloud, config) if in_time("the weighers") else None
    if probe and has_nova:
        findings += weigher_findings(cloud, config, probe, demands, budget)
        in_time("the last of the weighers")
    hidden = None
    if surplus and in_time("the capacity that bad allocations hide") and probe:
        hidden = hidden_capacity(cloud, probe, surplus, demands, budget)
        in_time("how many guests of each flavor that capacity would take")
    if not has_nova:  # The commands are OpenStack's.
        findings = [replace(finding, commands=()) for finding in findings]
    return Audit(
        tuple(sorted(findings, key=_gravity)),
        hidden,
        tuple(_not_checked(cloud, policy, flavors, skipped)),
        bool(skipped),
        merged(_caveats(cloud, config, demands)),
    )


def _gravity(finding: Finding) -> tuple[int, int, bool]:
    return SEVERITIES.index(finding.severity), list(KINDS).index(finding.code), finding.suspected


def _not_checked(
    cloud: Cloud, policy: Policy | None, flavors: FlavorAudit, skipped: Iterable[str]
) -> Iterator[str]:
    yield from (f"{what}: time ran out" for what in skipped)
    if policy and policy.extra_weighers:
        yield "what the policy's own filters and weighers do: an audit does not run them"
    if policy is None and not is_cluster(cloud):
        yield "your nova.conf: give it with --policy. Nova's defaults are assumed"
    if "server_groups" in cloud.file_remainder.incomplete_lists:
        yield "the server groups that the import may have missed"
    if cloud.allocations and cloud.may_lack_consumers:
        yield "which allocations are held for no reason: the import may lack their owners"
    elif cloud.allocations and cloud.migrations is None:
        yield "migrations, which the instance does not list: one in flight looks like a leak"
    for lacking, names in flavors.unchecked.items():
        yield f"whether {some_of(names)} can boot: the instance {lacking}"


def _caveats(cloud: Cloud, config: NovaConfig, demands: Sequence[Demand]) -> Iterator[Caveat]:
    yield from (Caveat(str(found)) for found in config.findings if found.kind == "nothing-set")
    every_flavor = cloud.with_requests(map(guest_of, demands))
    for gap in judge_caveats(every_flavor, gaps.of_settings(cloud, config)):
        if gap.is_missing_fact:
            yield Caveat(gap.text, REPLAY, gap.not_modelled)
    yield from gaps.of_guests(demands, cloud.hosts, config)
    for demand in demands:
        for what in (what for what in demand.not_modelled if what not in cloud.not_modelled):
            yield Caveat(f"{what} is not modelled", REPLAY, what, (demand.flavor.name,))
    yield from cloud.caveats
