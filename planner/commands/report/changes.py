"""The figures that have changed since an earlier report."""

from collections.abc import Iterator
from dataclasses import replace

from instances.formats.caveats import Caveat
from instances.reshape.pseudonyms import COST_UNIT
from planner.commands.report.figures import MEASURED_KINDS, figures
from planner.commands.report.report import Alert, CloudReport, Comparison, FigureChange
from planner.commands.report.saved import SavedReport, saved


def compared(report: CloudReport, earlier: SavedReport) -> CloudReport:
    """The report with its changes. A figure that either report left open is not compared."""
    today = saved(report)
    before, now = figures(earlier), figures(today)
    remarks, skipped = [], set[str]()
    if earlier.anonymized:
        remarks.append("the earlier report hides its names, so only totals are compared")
    elif earlier.name != report.name:
        remarks.append(f"the earlier report is on {earlier.name}")
    if earlier.anonymized and earlier.cost_unit == COST_UNIT and report.cost_unit:
        remarks.append("the earlier report hides its unit of cost, which is taken to be today's")
    elif earlier.cost_unit != report.cost_unit:
        remarks.append("the earlier report has another unit of cost, so costs are not compared")
        skipped |= {"cost", "reclaimable_cost"}
    if earlier.growth != report.growth:
        skipped.add("full_months")
    plans = earlier.reclaim, today.reclaim
    if len({(plan.reserve, plan.months) for plan in plans if plan}) > 1:
        remarks.append("the earlier report kept another reserve, so savings are not compared")
        skipped |= {"reclaimable_hosts", "reclaimable_cost", "reclaim_moves"}
    changes = [
        FigureChange(*key, before.get(key), now.get(key))
        for key in now | before
        if key.figure not in skipped and not (key.pool and earlier.anonymized)
        if key.figure not in MEASURED_KINDS or (key in before and key in now)
        if None not in (before.get(key, 0), now.get(key, 0)) and before.get(key) != now.get(key)
    ]
    caveats = (*report.caveats, *map(Caveat, remarks))
    alerts = () if earlier.anonymized else tuple(_alerts(report, earlier))
    return replace(report, since=Comparison(earlier.date, alerts, tuple(changes)), caveats=caveats)


def _alerts(report: CloudReport, earlier: SavedReport) -> Iterator[Alert]:
    """A pool whose name has changed is compared with all of the earlier ones."""
    booted = {(p.name, f.name) for p in earlier.pools for f in p.flavors if f.scheduler.low}
    fatal = {loss.host for pool in earlier.pools for loss in pool.survival.losses}
    undecided = {pool.name: pool.survival.undecided for pool in earlier.pools}
    for pool in report.pools:
        like = [pool.name] if pool.name in undecided else list(undecided)
        for flavor in pool.blocked:
            if any((name, flavor.name) in booted for name in like):
                yield Alert("blocked_flavor", pool.name, flavor.name)
        for loss in () if any(undecided[name] for name in like) else pool.survival.losses:
            if loss.host not in fatal:
                yield Alert("fatal_loss", pool.name, loss.host)
