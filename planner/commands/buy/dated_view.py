"""The page of a dated plan, for the person who pays."""

from calendar import monthrange
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from instances.model.names import some_of
from instances.model.units import resource_noun
from instances.purchases import Order, PoolQuote, Quote, Shortfall
from planner.commands.buy.report import Assumptions, PurchaseReport
from planner.questions.views import forecast_section, pool_labels, run_out_text
from planner.report.blocks import (
    Block,
    Bullets,
    Cell,
    Curve,
    Facts,
    HtmlOnly,
    LineChart,
    Page,
    Section,
    Table,
    Text,
)
from planner.report.words import counted, number

_MOST_ROWS, _MOST_SHORTFALLS = 40, 12
_CHART_UNITS = {"MEMORY_MB": ("GiB of memory", 1024), "DISK_GB": ("GiB of disk", 1)}


def dated_page(report: PurchaseReport, plan: Assumptions, left_out: Section) -> Page:
    own, best = report.scheduler, report.best
    gravest_first = sorted(own.shortfalls, key=lambda lack: lack.cause == "reserve")
    lacks = [_shortfall_words(report, shortfall) for shortfall in gravest_first]
    said = (
        *_next_order(report, plan),
        *_open_pools(report, plan),
        *lacks[:1],
        *([f"See the {len(lacks):,} shortfalls below."] if len(lacks) > 1 else []),
        *_left_out(report),
        *_no_growth(report),
    )
    facts = {
        "In all": " ".join(_totals(report, plan)),
        "Growth": _growth(report, plan),
        "Retired": " ".join(_retired(report, plan)),
        "Terms": " ".join(_terms(report, plan)),
        "Better policy": _saving(own, best),
    }
    at_best = [_orders(report, best)] if best.schedule != own.schedule else []
    is_whole = own.status in ("optimal", "feasible") and not (lacks or report.unplaced)
    return Page(
        f"{report.name}: what to buy in the next {counted(plan.months, 'month')}",
        Text(" ".join(said), "" if is_whole else "warning", 14),
        [
            Facts([(label, text) for label, text in facts.items() if text]),
            Section(f"Orders, under {report.policy}", [_orders(report, own)]),
            Section("Shortfalls", [Bullets(lacks, _MOST_SHORTFALLS)]) if len(lacks) > 1 else None,
            forecast_section(report.forecasts, "The plan is for the high end."),
            Section("Pools", [_pools(own, best)]) if len(own.pools) > 1 else None,
            HtmlOnly(lambda: _charts(own)),
            HtmlOnly(lambda: [Section("Orders for the best packing", at_best, folded=True)]),
            left_out,
        ],
        Text(f"Month 0 begins on {report.date}. Nothing has been bought or moved.", "quiet"),
    )


def _day(report: PurchaseReport, month: int) -> str:
    """The day on which the month begins."""
    start = date.fromisoformat(report.date)
    year, within = divmod(12 * start.year + start.month - 1 + month, 12)
    return date(year, within + 1, min(start.day, monthrange(year, within + 1)[1])).isoformat()


def _money(amount: float) -> str:
    return number(round(amount) if amount >= 1000 else round(amount, 2))


def _price(report: PurchaseReport, orders: Sequence[Order]) -> str:
    return _money(sum(report.prices[order.type] * order.count for order in orders))


def _next_order(report: PurchaseReport, plan: Assumptions) -> Iterator[str]:
    quote = report.scheduler
    if quote.price is None:
        proven = quote.status == "impossible"
        yield "No purchase from this catalogue will do." if proven else "No plan was found."
    elif not quote.schedule:
        months = f"in the next {counted(plan.months, 'month')}"
        if quote.status == "partial":
            yield f"The plan buys nothing {months}, but it does not cover every need."
        else:
            yield f"Nothing needs buying {months}."
    else:
        due = [order for order in quote.schedule if order.order_by == quote.schedule[0].order_by]
        when = f"by {_day(report, due[0].order_by)}" if due[0].order_by else "now"
        types = Counter[str]()
        for order in due:
            types[order.type] += order.count
        like = "" if plan.has_catalogue else "like "
        listed = some_of((f"{count:,} {like}{name}" for name, count in types.most_common()), 5)
        yield f"Order {counted(types.total(), 'host')} {when}, for {_price(report, due)}: {listed}."
        if (month := min(order.month for order in due)) > due[0].order_by:
            yield f"The first must be in service by {_day(report, month)}."
    if quote.status == "unknown" and quote.price is not None and not report.doubt:
        yield "This plan does not hold: the pools together need more than their shared storage has."


def _open_pools(report: PurchaseReport, plan: Assumptions) -> Iterator[str]:
    quote = report.scheduler
    if plan.chosen_pools:
        yield f"This covers only {some_of(pool_labels(p.name for p in quote.pools).values())}."
    unplanned = pool_labels(pool.name for pool in quote.pools if pool.cost is None)
    if unplanned and quote.price is not None:
        yield f"The figures leave out {some_of(unplanned.values(), 5)}, for which there is no plan."
    if names := some_of(pool_labels(report.undecided_pools).values()):
        yield f"A longer --time-limit may find a plan{f' for {names}' * (len(quote.pools) > 1)}."


def _left_out(report: PurchaseReport) -> Iterator[str]:
    if report.unplaced:
        yield f"It leaves out {counted(len(report.unplaced), 'new guest')} that no host suits."


def _no_growth(report: PurchaseReport) -> Iterator[str]:
    if pools := [own.pool for own in report.forecasts if own.forecast.reason]:
        names = some_of(pool_labels(pools).values())
        yield f"No growth is planned for {names}, since the history gives no estimate."


def _shortfall_words(report: PurchaseReport, lack: Shortfall) -> str:
    when = f"From {_day(report, lack.month)} (month {lack.month})" if lack.month else "Already"
    is_part = len(report.scheduler.pools) > 1 or (report.plan and report.plan.chosen_pools)
    pool = pool_labels([lack.pool])[lack.pool] if is_part else "the cloud"
    zone = f" in {lack.zone}" if lack.zone else ""
    guests = some_of(lack.servers) if lack.servers else f"a guest of {lack.flavor}"
    if lack.cause == "failure" and not (lack.servers or lack.flavor):
        return f"{when}, {pool} may not survive the loss of a host: {lack.reason}."
    what = {
        "boot": f"{pool} has no room for a new {lack.flavor}{zone}",
        "move": f"{pool} has no other host for {guests}",
        "failure": f"the loss of a host in {pool} leaves {guests} without a home",
        "reserve": f"{pool} has less than its reserve{zone}",
        "quorum": "the loss of a node costs the cluster its quorum",
    }[lack.cause]
    said = f"{when}, {what}" + (
        f": {lack.reason}." if lack.reason else ", and no host on sale mends that in time."
    )
    if lack.left_out:
        said += f" The plan leaves out {counted(lack.left_out, 'such guest')}."
    if lack.delayed:
        said += f" The plan has {counted(lack.delayed, 'such guest')} wait until then."
    return said


def _totals(report: PurchaseReport, plan: Assumptions) -> Iterator[str]:
    quote = report.scheduler
    if quote.price is None or quote.cost is None or not (quote.cost or quote.hosts):
        return
    yield f"{counted(sum(quote.hosts.values()), 'host')} for {_money(quote.price)}."
    if quote.cost != quote.price:
        yield f"With running costs to the end of month {plan.months}, that is {_money(quote.cost)}."
    other = "plan that covers as much" if quote.status == "partial" else "plan"
    if quote.bound == quote.cost:
        yield f"Under this scheduler, no {other} costs less."
    elif quote.bound:
        yield f"Under this scheduler, no {other} costs less than {_money(quote.bound)}."
    if not plan.has_catalogue:
        yield "There is no catalogue, so the types are your own hosts, each at its cost."


def _growth(report: PurchaseReport, plan: Assumptions) -> str:
    if any(own.forecast.by_month for own in report.forecasts):
        return "The high end of each pool's growth in the history. --growth gives your own."
    if not plan.growth:
        return "None is assumed. --growth gives a percentage a month."
    factor = (1 + plan.growth / 100) ** plan.months - 1
    said = f"{number(plan.growth)}% a month in today's mix, or {factor:.0%} in all."
    if not report.runs_out or plan.retirements:
        return said
    subject = "With no purchase, the fleet"
    return f"{said} {run_out_text(subject, 'the scheduler', report.runs_out).text}"


def _retired(report: PurchaseReport, plan: Assumptions) -> Iterator[str]:
    early = {entry.name: entry.month for entry in report.scheduler.retire_early}
    for entry in plan.retirements:
        yield f"{entry.name} ({counted(entry.hosts, 'host')}) by {_day(report, entry.month)}."
        if entry.name in early:
            yield f"This plan empties them by {_day(report, early[entry.name])}, which is cheaper."


def _terms(report: PurchaseReport, plan: Assumptions) -> Iterator[str]:
    if plan.reserve is not None:
        yield f"Each pool and zone keeps {plan.reserve:.0%} free, or as large a share as now."
    if plan.ceiling:
        yield f"Measured load, grown alike, stays under {plan.ceiling:.0%} of their CPUs."
    if report.survive_failure:
        is_exposed = any(
            lack.cause in ("failure", "quorum") for lack in report.scheduler.shortfalls
        )
        if report.scheduler.price is None:
            yield "There must be room to lose any one host."
        else:
            yield f"There is room to lose any one host{', but for the shortfalls' * is_exposed}."
    else:
        yield "The loss of a host is not planned for; --survive-failure does that."
    if plan.every > 1:
        yield f"Hosts are added every {plan.every} months."


def _saving(own: Quote, best: Quote) -> str:
    if best.cost is None:
        return ""
    pairs = list(zip(own.pools, best.pools, strict=True))
    saved = sum(a.cost - b.cost for a, b in pairs if a.cost is not None and b.cost is not None)
    said = f"The best packing found would save {_money(saved)}." if saved else ""
    if only := [b.name for a, b in pairs if a.cost is None and b.cost is not None]:
        return f"{said} With the best packing there is a plan for {some_of(only)}.".strip()
    if saved:
        return f"{said} `planner tune` looks for settings that come closer to it."
    return (
        "It would save nothing." if best.cost == best.bound else "None was found to save anything."
    )


def _orders(report: PurchaseReport, quote: Quote) -> Table:
    labels = pool_labels(pool.name for pool in quote.pools)
    columns: dict[str, list[Cell]] = {
        "Order by": [_day(report, order.order_by) for order in quote.schedule],
        "In service": [_day(report, order.month) for order in quote.schedule],
        "Pool": [labels.get(order.pool or "") for order in quote.schedule if len(labels) > 1],
        "Type": [order.type for order in quote.schedule],
        "Zone": [order.zone for order in quote.schedule],
    }
    names = {title: cells for title, cells in columns.items() if any(cells)}
    figures = ((order.count, report.prices[order.type] * order.count) for order in quote.schedule)
    rows = [(*own, *more) for *own, more in zip(*names.values(), figures, strict=True)]
    return Table(list(names), ["Hosts", "Price"], rows, most=_MOST_ROWS)


def _pools(own: Quote, best: Quote) -> Table:
    def cost(pool: PoolQuote) -> Cell:
        return Text("no plan", "bad") if pool.cost is None else _money(pool.cost)

    labels = pool_labels(pool.name for pool in own.pools)
    rows = [
        (labels[a.name], cost(a), cost(b), None if b.bound is None else _money(b.bound))
        for a, b in zip(own.pools, best.pools, strict=True)
    ]
    return Table(["Pool"], ["Cost", "With the best packing", "Bound"], rows)


def _charts(quote: Quote) -> Iterator[Block]:
    labels = pool_labels(pool.name for pool in quote.pools)
    for pool, outlook in ((pool, pool.outlook) for pool in quote.pools if pool.outlook):
        unit, scale = _CHART_UNITS.get(outlook.resource, (outlook.resource, 1))
        lines = {"Demand": outlook.demand, "Capacity with no purchase": outlook.without_purchases}
        if outlook.capacity != outlook.without_purchases:
            lines["Capacity with this plan"] = outlook.capacity
        months = range(len(outlook.demand))
        curves = [Curve(label, months, [n / scale for n in own]) for label, own in lines.items()]
        caption = f"Of this pool's resources, {resource_noun(outlook.resource)} runs shortest."
        chart = LineChart(curves, "Month", unit, caption, steps=True)
        yield Section(f"Demand against capacity: {labels[pool.name]}", [chart])
