"""The function `planner.cloud_report`."""

from collections.abc import Sequence
from dataclasses import replace

from instances.errors import InputError
from instances.formats.caveats import Caveat
from instances.nova.releases import find_release
from planner.commands.report.anonymous import anonymous
from planner.commands.report.changes import compared
from planner.commands.report.measure import measure_cloud
from planner.commands.report.parts import Parts
from planner.commands.report.report import CloudReport
from planner.commands.report.saved import saved
from planner.policies.lookup import PolicySpec, policy_for, release_for
from planner.questions.growth import Growth
from planner.questions.load import ceilings_for
from planner.questions.reclaim import Terms, parse_reserve
from planner.run import listed, run, start_budget
from planner.sources import Document, InstanceSource, load, load_running
from solvers import MoveLimits, Standing

# Without a time limit, a report takes a second for this many servers, within these limits.
_SERVERS_A_SECOND = 30
_LEAST_SECONDS, _MOST_SECONDS = 30, 270
_SHARE_FOR_ANALYSES = 0.96  # The rest of the time is for drawing and writing.


def cloud_report(
    instance: InstanceSource,
    *,
    growth: float | None = None,
    months: int | None = None,
    reserve: float | str | None = None,
    ceiling: float | str | None = None,
    memory_ceiling: float | str | None = None,
    keep: str | Sequence[str] = (),
    qdevice: bool = False,
    since: Document | CloudReport | None = None,
    anonymize: bool = False,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float | None = None,
    workers: int | None = None,
    seed: int = 0,
) -> CloudReport:
    """What a running cloud wastes and where it is at risk, pool by pool.

    `growth` is percent a month, of which the plan keeps room for `months` months. Without it, a
    history gives each pool's growth. `reserve` is a share or "none", as is the `ceiling` on
    measured load. `since` is an earlier report.
    """
    budget = start_budget(_MOST_SECONDS if time_limit is None else time_limit, workers, seed)
    terms = Terms(True, parse_reserve(reserve))
    earlier = None if since is None else saved(since)
    cloud = load_running(start := load(instance), qdevice)
    ceilings = ceilings_for(cloud, ceiling, memory_ceiling)
    terms = replace(terms, limits=MoveLimits(ceilings=ceilings))
    chosen = policy_for(cloud, policy, release)
    if not cloud.hosts:
        raise InputError("there are no hosts to report on", file=cloud.source)
    if time_limit is None:
        seconds = max(_LEAST_SECONDS, min(len(cloud.servers) // _SERVERS_A_SECOND, _MOST_SECONDS))
        budget = replace(start_budget(seconds, workers, seed), started=budget.started)
    parts = Parts(cloud, Standing(cloud, chosen, seed), adapts_ceiling=ceiling is None)
    config = chosen.nova_config
    if cloud.requests:
        text = f"pending requests ({len(cloud.requests):,}) count only in what may be switched off"
        parts.caveats.append(Caveat(text))
    version = config.release if config else find_release(release_for(cloud, release))
    configured, work = bool(config and policy is not None), budget.part(_SHARE_FOR_ANALYSES)

    def measure() -> CloudReport:
        growing = replace(terms, growth=Growth.asked(growth, months, start, parts.today))
        return measure_cloud(parts, configured, version, growing, listed(keep), work)

    report = run(budget, measure)
    if earlier:
        report = compared(report, earlier)
    return anonymous(report, cloud) if anonymize else report
