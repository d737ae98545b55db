"""Runs every check."""

from collections.abc import Iterator

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.nova.host_filters import unmodelled
from instances.nova.releases import Release, find_release
from planner.commands.audit import settings
from planner.commands.audit.allocations import allocation_faults
from planner.commands.audit.bench import Bench
from planner.commands.audit.broken_limits import broken_limits
from planner.commands.audit.codes import KINDS, SEVERITIES
from planner.commands.audit.flavors import FlavorAudit
from planner.commands.audit.hidden import hidden_capacity
from planner.commands.audit.report import AuditReport, Finding
from planner.commands.audit.weighers import weigher_findings
from planner.policies.lookup import PolicySpec, find_policy
from planner.sources import InstanceSource, load
from solvers import NOVA, NovaPolicy, Policy


def audit(
    instance: InstanceSource, *, policy: PolicySpec | None = None, release: str | None = None
) -> AuditReport:
    """What is wrong with a cloud as it stands. `policy` is its nova.conf."""

    chosen, version = None if policy is None else find_policy(policy), find_release(release)
    return run_audit(load(instance), chosen, version)


def run_audit(cloud: Cloud, policy: Policy | None, release: Release) -> AuditReport:
    if policy is not None and not isinstance(policy, NovaPolicy):
        raise InputError(f"an audit needs a nova.conf or a Nova policy; {policy.name} is neither")
    config = release.configure(policy.config if policy else NOVA)
    faults = list(allocation_faults(cloud))
    flavors = FlavorAudit(cloud, config, config_known=policy is not None)
    bench, demands = Bench(cloud, config), flavors.demands
    findings = [
        *(fault.finding for fault in faults),
        *broken_limits(cloud),
        *flavors.findings,
        *settings.dead_ratios(cloud, release),
        *settings.scale_findings(cloud, config),
        *weigher_findings(bench, demands),
    ]
    if policy is not None:
        findings += settings.conf_findings(config)
        findings += settings.unread(cloud, config, demands)
        findings += settings.missing_filters(cloud, config, demands)
    surplus = [fault.surplus for fault in faults if fault.surplus]
    left_out = [
        *config.not_modelled,
        *(caveat.not_modelled for caveat in unmodelled(demands, config)),
        *(what for demand in demands for what in demand.not_modelled),
    ]
    return AuditReport(
        cloud.name,
        policy.name if policy else None,
        release,
        {
            "hosts": len(cloud.hosts),
            "servers": len(cloud.servers),
            "flavors": len(cloud.flavors),
        },
        tuple(sorted(findings, key=_gravity)),
        hidden_capacity(bench, surplus, demands) if surplus else None,
        tuple(_not_checked(cloud, policy, flavors)),
        tuple(dict.fromkeys(left_out)),
        (*cloud.warnings, *(str(f) for f in config.findings if f.kind == "nothing-set")),
    )


def _gravity(finding: Finding) -> tuple[int, int, bool]:
    return SEVERITIES.index(finding.severity), list(KINDS).index(finding.code), finding.suspected


def _not_checked(cloud: Cloud, policy: Policy | None, flavors: FlavorAudit) -> Iterator[str]:
    if policy is None:
        yield "your nova.conf: give it with --policy. Nova's defaults are assumed"
    if cloud.allocations and cloud.migrations is None:
        yield "migrations, which the instance does not list: one in flight looks like a leak"
    for lacking, names in flavors.unchecked.items():
        yield f"whether {some_of(names)} can boot: the instance has no {lacking}"
