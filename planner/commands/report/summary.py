"""The sentences of a report that the person who pays for the hosts reads."""

from collections.abc import Iterator, Sequence
from functools import partial

from instances.model.names import some_of
from planner.commands.report.advice_view import ratio_summary, rightsizing_summary
from planner.commands.report.report import CloudReport, PoolReport, Reclaimed
from planner.questions.growth import PoolGrowth
from planner.questions.load import TOLERATED, LoadCheck
from planner.questions.load_view import ceiling_words, coverage_words, time_share, unmeasured_words
from planner.questions.views import (
    BY_QUORUM,
    CUT_SHORT,
    bolder_plans,
    cost_words,
    full_range,
    grouped,
    moves_words,
    pool_labels,
    promise_words,
    stopped_guest_words,
)
from planner.report.blocks import Facts, Text
from planner.report.words import counted, number


def has_costs(report: CloudReport) -> bool:
    """By default each host costs 1, and a cost would only repeat the number of hosts."""
    plain = (pool.hosts - pool.out_of_service <= pool.cost <= pool.hosts for pool in report.pools)
    return bool(report.cost_unit) or not all(plain)


def money(report: CloudReport, cost: float) -> str:
    if not has_costs(report):
        return counted(int(cost), "host")
    return cost_words(cost, sum(pool.cost for pool in report.pools), report.cost_unit)


def headline(report: CloudReport) -> Text:
    alerts, late = " ".join(_alerts(report)), "reclaim" in report.unfinished
    said = f"{alerts} {_savings_finding(report, late)}".strip()
    return Text(said, "bad" if alerts else "warning" if late else "", 12)


def _alerts(report: CloudReport) -> Iterator[str]:
    if since := report.since:
        if flavors := some_of(a.name for a in since.alerts if a.kind == "blocked_flavor"):
            yield f"Since {since.date}, {flavors} can no longer boot."
        if hosts := some_of(a.name for a in since.alerts if a.kind == "fatal_loss"):
            yield f"Since {since.date}, the loss of {hosts} is no longer survived."


def _savings_finding(report: CloudReport, late: bool) -> str:
    if not (plan := report.reclaim):
        if late:
            return "Time ran out before the search for hosts to switch off."
        return "No host is known to be free, so none should be switched off."
    if not plan.hosts:
        said = "can be" if plan.most_cost_freed == 0 and not late else "was found that can be"
        why = f" {BY_QUORUM}" if plan.limited_by_quorum else f" {CUT_SHORT}" * late
        return f"No host {said} switched off safely.{why}"
    moves = moves_words(len(plan.moves), sum(move.downtime for move in plan.moves))
    said = f"{counted(plan.hosts, 'host')} can be switched off with {moves}"
    said += f", which saves {money(report, plan.cost_freed)}." if has_costs(report) else "."
    if plan.keeps_spare:
        said += " N+1 holds afterwards."
    else:
        said += " No loss of a host strands more guests than it does today."
    stopped = stopped_guest_words([(step.server, step.target) for step in plan.stopped_guests])
    return " ".join((said, *stopped, *[CUT_SHORT] * late))


def summary(report: CloudReport) -> Facts:
    pools, plan = report.pools, report.reclaim
    hosts, servers = sum(pool.hosts for pool in pools), sum(pool.servers for pool in pools)
    today = f"{counted(hosts, 'host')} in {counted(len(pools), 'pool')}, with "
    today += counted(servers, "server")
    today += f", for {money(report, sum(pool.cost for pool in pools))}" * bool(report.cost_unit)
    facts = {
        "Today": f"{today}.",
        "Measured": coverage_words(report.load.coverage) if report.load else "",
        "Overload": _overload(report.load) if report.load else "",
        "Saving": " ".join(_saving(report, plan)) if plan else "",
        "Terms": promise_words(
            True, plan.reserve, plan.months, report.is_cluster, not report.growth
        )
        if plan
        else "",
        "Load": ceiling_words(report.load.ceilings) if report.load and plan else "",
        "Ratios": ratio_summary(report),
        "Servers": rightsizing_summary(report),
        "Host loss": " ".join(_risk(pools)),
        "Cannot boot": _blocked(pools),
        "Growth": _growth(report),
        "Audit": _audit(report),
    }
    return Facts([(label, text) for label, text in facts.items() if text])


def _overload(load: LoadCheck) -> str:
    if (today := load.before.running).hottest_share <= TOLERATED:
        return ""
    said = f"{today.hottest} is overloaded {time_share(today.hottest_share)} of the time."
    advice = "`planner moves --relieve` looks for moves that end that."
    return " ".join((said, advice, *unmeasured_words(load.coverage)))


def _saving(report: CloudReport, plan: Reclaimed) -> Iterator[str]:
    if plan.hosts and (report.cost_unit or not has_costs(report)):
        what = "the cost" if has_costs(report) else "the hosts"
        yield f"{plan.cost_freed / (sum(pool.cost for pool in report.pools) or 1):.0%} of {what}."
    if plan.most_cost_freed == plan.cost_freed:
        if plan.hosts:
            yield "No plan on the same terms saves more." + f" {BY_QUORUM}" * plan.limited_by_quorum
    elif (most := plan.most_cost_freed) is not None:
        yield f"No plan on the same terms saves more than {money(report, most)}."
    cost = partial(money, report)
    yield from bolder_plans(plan.with_downtime, plan.by_allocations, plan.cost_freed, cost)


def _risk(pools: tuple[PoolReport, ...]) -> Iterator[str]:
    labels = pool_labels(pool.name for pool in pools)
    if fatal := [loss.host for pool in pools for loss in pool.survival.losses]:
        which = " or ".join(fatal) if len(fatal) < 3 else f"any one of {len(fatal):,} hosts"
        counts = ((len(pool.survival.losses), pool) for pool in pools)
        where = some_of((f"{n:,} of {p.hosts:,} in {labels[p.name]}" for n, p in counts if n), 5)
        where = f" ({where})" * (len(pools) > 1 and len(fatal) > 2)
        yield f"If {which} fails{where}, some of its guests cannot restart."
    if undecided := [labels[pool.name] for pool in pools if pool.survival.survives is None]:
        yield f"Not decided for {some_of(undecided)}." if len(pools) > 1 else "Not decided."
    if all(pool.survival.survives for pool in pools):
        yield "Every pool survives the loss of any one host (N+1)."
    if others := [name for pool in pools for name in pool.outside_ha]:
        yield f"Guests outside HA stay down if their node fails: {some_of(others, 6)}."


def _blocked(pools: tuple[PoolReport, ...]) -> str:
    blocked = [flavor for pool in pools for flavor in pool.blocked]
    unknown = [f.name for p in pools for f in p.flavors if not (f.cannot_boot or f.scheduler.low)]
    names = some_of((flavor.name for flavor in blocked), 8)
    said = [
        f"The scheduler finds no host for the flavor{'s' * (len(blocked) > 1)} {names}."
    ] * bool(blocked)
    if moves := [len(f.remedy.moves) for f in blocked if f.remedy and f.remedy.moves]:
        which = "it" if len(blocked) == 1 else _which(len(moves), len(blocked))
        most = "at most " * (len(set(moves)) > 1) + counted(max(moves), "server")
        said.append(f"Moving {most} makes room for {which}.")
    said += [f"Not decided for {some_of(unknown)}."] * bool(unknown)
    return " ".join(said) or "None: every flavor that suits a host has room."


def _which(some: int, among: int) -> str:
    return (
        "one of them" if some == 1 else "any one of " + (f"{some:,} of " * (some < among)) + "them"
    )


def _growth(report: CloudReport) -> str:
    if not report.growth:
        return " ".join(_forecasts([pool.growth for pool in report.pools if pool.growth]))
    pace = f"At {number(report.growth)}% a month, with every host on"
    tried = [(pool.name, pool.runs_out) for pool in report.pools if pool.runs_out]
    ends = sorted((o.scheduler, name) for name, o in tried if o.scheduler and o.scheduler_complete)
    if ends:
        full = (f"month {month}" + f" ({name})" * (len(report.pools) > 1) for month, name in ends)
        return f"{pace}, new guests are first refused in {some_of(full, 5)}."
    if "growth" in report.unfinished or not tried:
        return f"{pace}: not decided."
    return f"{pace}, every pool lasts {counted(min(out.months for _, out in tried), 'month')}."


def _forecasts(pools: Sequence[PoolGrowth]) -> Iterator[str]:
    labels = pool_labels(own.pool for own in pools)
    ends = [(own.earliest, own) for own in pools if own.forecast.by_month]
    full = [
        (out.lasts, own) for out, own in ends if out and out.scheduler and out.lasts is not None
    ]
    pace = "As the history grew, with every host on"
    if full:
        full.sort(key=lambda entry: entry[0])
        months = (f"month {full_range(own)} ({labels[own.pool]})" for _, own in full)
        yield f"{pace}, new guests are first refused in {some_of(months, 5)}."
    elif ends:
        lasts = [out.lasts if out else None for out, _ in ends]
        least = counted(min(months or 0 for months in lasts), "month")
        said = f"no pool with an estimate is full within {least}"
        yield f"{pace}: not decided." if None in lasts else f"{pace}, {said}."
    for reason, names in grouped(
        (own.forecast.reason or "", labels[own.pool]) for own in pools
    ).items():
        if reason:
            yield f"There is no estimate for {some_of(names)}: {reason}."


def _audit(report: CloudReport) -> str:
    errors = len(report.errors) + sum(len(pool.errors) for pool in report.pools)
    found = counted(errors, "error") if errors else "No errors"
    return f"{found}{' so far' * ('audit' in report.unfinished)}."
