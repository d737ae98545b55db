"""The sentences of a report that the person who pays for the hosts reads."""

from collections.abc import Iterator

from instances import some_of
from planner.commands.report.report import CloudReport, PoolReport, Reclaimed
from planner.report.blocks import Facts, Text
from planner.report.words import counted, number


def has_costs(report: CloudReport) -> bool:
    """By default each host costs 1, and a cost would only repeat the number of hosts."""
    plain = (pool.hosts - pool.out_of_service <= pool.cost <= pool.hosts for pool in report.pools)
    return bool(report.cost_unit) or not all(plain)


def money(report: CloudReport, cost: float) -> str:
    return f"{number(cost)} {report.cost_unit}" if report.cost_unit else f"{number(cost)} in cost"


def headline(report: CloudReport) -> Text:
    if not (plan := report.reclaim):
        return Text("Time ran out before the search for hosts to switch off.", "warning")
    if not plan.hosts:
        proven = plan.most_cost_freed == 0
        said = "can be switched off" if proven else "was found that can be switched off"
        return Text(f"No host {said}, keeping N+1 where it holds today.")
    cost = f", {money(report, plan.cost_freed)}," * has_costs(report)
    moves = counted(len(plan.moves), "move") if plan.moves else "no move"
    if plan.keeps_spare is None:
        spare = "; N+1 is not confirmed"
    elif not plan.keeps_spare:
        spare = ", but a pool then loses N+1"
    elif all(pool.survival_after.survives for pool in report.pools):
        spare = ", keeping N+1"
    elif any(pool.survival_after.survives for pool in report.pools):
        spare = ", keeping N+1 where it holds today"
    else:
        spare = "; no pool has N+1 to keep"
    return Text(f"{counted(plan.hosts, 'host')}{cost} can be switched off with {moves}{spare}.")


def summary(report: CloudReport) -> Facts:
    pools = report.pools
    hosts, servers = sum(pool.hosts for pool in pools), sum(pool.servers for pool in pools)
    today = f"{counted(hosts, 'host')} in {counted(len(pools), 'pool')}, with "
    today += counted(servers, "server")
    today += f", for {money(report, sum(pool.cost for pool in pools))}" * has_costs(report)
    facts = {
        "Today": f"{today}.",
        "Saving": " ".join(_saving(report, report.reclaim)) if report.reclaim else "",
        "Host loss": " ".join(_risk(pools)),
        "Cannot boot": _blocked(pools),
        "Growth": _growth(report),
        "Audit": _audit(report),
    }
    return Facts([(label, text) for label, text in facts.items() if text])


def _saving(report: CloudReport, plan: Reclaimed) -> Iterator[str]:
    if plan.hosts:
        what = "the cost" if has_costs(report) else "the hosts"
        yield f"{plan.cost_freed / (sum(pool.cost for pool in report.pools) or 1):.0%} of {what}."
    if stopped := sum(move.downtime for move in plan.moves):
        yield f"Moves that need downtime: {stopped:,}."
    elif plan.moves:
        yield "No move needs downtime."
    if plan.most_cost_freed == plan.cost_freed:
        yield "No plan saves more."
    elif (most := plan.most_cost_freed) is not None:
        limit = money(report, most) if has_costs(report) else counted(int(most), "host")
        yield f"A better plan may exist, but none saves more than {limit}."
    if plan.hosts:
        yield "The plan sets nothing aside for growth, so the hosts may be needed again."


def _risk(pools: tuple[PoolReport, ...]) -> Iterator[str]:
    hit = [(pool, len(pool.survival.losses)) for pool in pools if pool.survival.losses]
    if where := some_of((f"{n:,} of {pool.hosts:,} in {pool.name}" for pool, n in hit), 5):
        lost = sum(n for _, n in hit)
        which = f"any one of {lost:,} hosts" if lost > 1 else hit[0][0].survival.losses[0].host
        yield f"Losing {which} would leave guests without a home" + (
            f": {where}." if len(pools) > 1 else "."
        )
    if undecided := [pool.name for pool in pools if pool.survival.survives is None]:
        yield f"Not decided for {some_of(undecided)}."
    if all(pool.survival.survives for pool in pools):
        yield "Every pool survives the loss of any one host (N+1)."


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
        return ""
    pace = f"At {number(report.growth)}% a month, with every host on"
    tried = [(pool.name, pool.runs_out) for pool in report.pools if pool.runs_out]
    ends = sorted((o.scheduler, name) for name, o in tried if o.scheduler and o.scheduler_complete)
    if ends:
        full = (f"month {month}" + f" ({name})" * (len(report.pools) > 1) for month, name in ends)
        return f"{pace}, new guests are first refused in {some_of(full, 5)}."
    if "growth" in report.unfinished or not tried:
        return f"{pace}: not decided."
    return f"{pace}, every pool lasts {counted(min(out.months for _, out in tried), 'month')}."


def _audit(report: CloudReport) -> str:
    errors = len(report.errors) + sum(len(pool.errors) for pool in report.pools)
    found = counted(errors, "error") if errors else "No errors"
    return f"{found}{' so far' * ('audit' in report.unfinished)}."
