"""The function `planner.failures`."""

from collections import Counter
from collections.abc import Sequence

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.commands.failures.load import measure_loss_loads
from planner.commands.failures.report import FailureReport, PeakMemory
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.host_loss import Case, measure_failures
from planner.questions.load import unmeasured_caveats
from planner.questions.loss_cases import HostLoss, aggregate_loss, domains, drained, inside
from planner.report.words import counted
from planner.run import listed, run, start_budget
from planner.sources import InstanceSource, load_running
from solvers import Standing

MOST_HOSTS_LOST = 1000  # No case of --hosts loses more at once.


def failures(
    instance: InstanceSource,
    *,
    hosts: int | None = None,
    aggregates: str | Sequence[str] = (),
    each: str | None = None,
    drain: str | Sequence[str] = (),
    within: str | Sequence[str] = (),
    qdevice: bool = False,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> FailureReport:
    """Whether the guests of lost hosts find new homes. By default, for any one host.

    Give at most one of: a number of `hosts`; `aggregates`, each lost alone; a key of aggregate
    metadata, `each` value of which is lost alone; hosts to `drain` together. Only the hosts and
    aggregates `within` are lost, if any are named. In a Proxmox cluster only HA guests restart,
    and only with quorum, towards which a `qdevice` votes.
    """
    budget = start_budget(time_limit, workers, seed)
    if sum((hosts is not None, bool(aggregates), each is not None, bool(drain))) > 1:
        raise InputError("give only one of --hosts, --aggregate, --each and --drain")
    if drain and within:
        raise InputError("--drain names its own hosts, so it does not go with --within")
    cloud = load_running(instance, qdevice)
    chosen = policy_for(cloud, policy, release)
    if not cloud.hosts:
        raise InputError("there are no hosts to lose", file=cloud.source)
    within = listed(within)
    pool = set(cloud.hosts_within(within) if within else cloud.host_index)
    if not pool:
        raise InputError(f"there are no hosts within {some_of(within)}", file=cloud.source)
    losses: int | list[HostLoss]
    if drain:
        losses = [drained(cloud, listed(drain))]
        question = f"draining {losses[0].name}"
    elif aggregates:
        names = dict.fromkeys(listed(aggregates))
        losses = [aggregate_loss(cloud, name) for name in names]
        question = "losing " + " or ".join(names)
    elif each is not None:
        losses, question = domains(cloud, each), f"losing any one {each}"
    else:
        losses, most = 1 if hosts is None else hosts, min(len(pool), MOST_HOSTS_LOST)
        if not isinstance(losses, int) or not 1 <= losses <= most:
            raise InputError(f"the number of hosts lost must be from 1 to {most:,}; got {hosts!r}")
        question = f"losing any {counted(losses, 'host')}"
    if within:
        question += f" within {some_of(within)}"
        if not isinstance(losses, int) and not (losses := inside(losses, pool)):
            raise InputError(f"no host is lost on {question}", file=cloud.source)

    def work() -> FailureReport:
        for_cases = budget.timetable(cases=4, load=1)["cases"] if cloud.measured else budget
        total, cases, caveats = measure_failures(
            cloud, losses, chosen, for_cases, bool(drain), pool
        )
        standing = Standing(cloud, chosen, budget.seed)
        load = measure_loss_loads(standing, losses, pool, total, cases, bool(drain), budget)
        peaks = _peaks(cloud, cases[0]) if cases else ()
        caveats = (*caveats, *unmeasured_caveats(cloud))
        return FailureReport(
            cloud.name, chosen.name, question, total, tuple(cases), peaks, caveats, load
        )

    return run(budget, work)


def _peaks(cloud: Cloud, case: Case) -> tuple[PeakMemory, ...]:
    used, peaks = Counter[str](), []
    memory_of = {server.name: server.demand.flavor.ram for server in cloud.servers}
    for placement in case.policy_placements:
        used[placement.host] += memory_of[placement.request]
    for name, moved_mb in used.items():
        used_mb = moved_mb + sum(server.demand.flavor.ram for server in cloud.servers_on(name))
        memory = cloud.host_named[name].hardware.root.inventories.get("MEMORY_MB")
        peaks.append(PeakMemory(name, used_mb, memory.total if memory else 0))
    return tuple(sorted(peaks, key=lambda peak: -peak.used_mb / (peak.physical_mb or 1)))
