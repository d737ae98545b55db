"""How the answers about plans and growth read on a page, whichever command shows them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from instances.formats.plan import Saving
from instances.model.names import SEGMENT, some_of
from instances.model.units import resource_noun
from planner.questions.effects import PoolEffect, PoolState
from planner.questions.forecast import CONFIDENCE
from planner.questions.growth import PoolGrowth, RunOut
from planner.report.blocks import Cell, Section, Table, Text
from planner.report.words import counted, number

BY_QUORUM = "The quorum cannot spare another node."
CUT_SHORT = "The search was cut short, so a longer one may free far more."
_UUID = re.compile(r"\b([0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def pool_labels(names: Iterable[str]) -> dict[str, str]:
    """Each pool's name for a table. A uuid is cut to 8 digits, unless two pools then look alike."""
    short = {name: _UUID.sub(r"\1", name).replace(SEGMENT, "segment ") for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def grouped(entries: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The names that share each text, from pairs of a text and a name."""
    names: dict[str, list[str]] = {}
    for text, name in entries:
        names.setdefault(text, []).append(name)
    return names


def before_and_after(effects: Sequence[PoolEffect], horizon: int | None) -> Section:
    """`horizon` is the number of months for which growth was followed, if it was."""

    def full(state: PoolState) -> str | None:
        if state.lasts_months is None:
            return None
        return f"after {horizon}" if state.lasts_months == horizon else str(state.lasts_months + 1)

    columns: dict[str, Callable[[PoolState], object]] = {
        "Hosts": lambda state: state.hosts,
        "CPU": lambda state: _fill(state, "VCPU", "PCPU"),
        "Memory": lambda state: _fill(state, "MEMORY_MB"),
        "Host lost": lambda state: state.worst_host_loss,
        "Zone lost": lambda state: state.worst_zone_loss,
        "Flavors": lambda state: (
            None if state.flavors_that_boot is None else len(state.flavors_that_boot)
        ),
        "Soft misses": lambda state: state.soft_misses,
        "Full in month": full,
    }
    states = [state for effect in effects for state in (effect.before, effect.after)]
    shown = {title: of for title, of in columns.items() if any(of(s) is not None for s in states)}
    labels = pool_labels(effect.name for effect in effects)
    rows = [
        (labels[e.name], *(_change(of(e.before), of(e.after)) for of in shown.values()))
        for e in effects
    ]
    key = "CPU and memory are the shares in use. " * ("CPU" in shown or "Memory" in shown)
    key += "A loss counts the guests that the worst one leaves without a home. "
    key += "Flavors counts those that boot."
    blocks = Table(["Pool"], list(shown), rows), Text(key * bool(rows), "quiet")
    return Section("Before and after", blocks)


def harm_words(effects: Sequence[PoolEffect]) -> Iterator[str]:
    """What a plan makes worse, where its terms allow that."""
    losses = ((e.after.worst_host_loss, e.before.worst_host_loss) for e in effects)
    if worse := [(new, old) for new, old in losses if new and old is not None and new > old]:
        new, old = max(worse)
        stranded = f"{counted(new, 'guest')}, against {old:,} today"
        yield f"Afterwards the loss of a host may strand {stranded}."
    labels = pool_labels(effect.name for effect in effects)
    lost = [
        flavor + f" (in {labels[effect.name]})" * (len(effects) > 1)
        for effect in effects
        for flavor in effect.before.flavors_that_boot or ()
        if (booting := effect.after.flavors_that_boot) is not None and flavor not in booting
    ]
    if lost:
        yield f"Afterwards {some_of(lost)} can no longer boot."
    before = sum(effect.before.soft_misses for effect in effects)
    if (after := sum(effect.after.soft_misses for effect in effects)) > before:
        yield f"Soft misses rise from {before:,} to {after:,}."


def _fill(state: PoolState, *resources: str) -> str | None:
    shares = [state.fill[name] for name in resources if name in state.fill]
    return f"{max(shares):.0%}" if shares else None


def _change(before: object, after: object) -> Cell:
    old, new = (
        "?" if n is None else f"{n:,}" if isinstance(n, int) else n for n in (before, after)
    )
    return None if before is after is None else str(old) if old == new else f"{old} → {new}"


def cost_words(cost: float, whole: float, unit: str | None) -> str:
    """A cost with its unit, or else as a share of the whole."""
    return f"{number(cost)} {unit}" if unit else f"{cost / (whole or 1):.0%} of the hosts' cost"


def moves_words(moves: int, with_downtime: int) -> str:
    if with_downtime:
        return f"{counted(moves, 'move')}, {with_downtime:,} with downtime"
    return counted(moves, "live move") if moves else "no move"


def bolder_plans(
    with_downtime: Saving | None,
    by_allocations: float | None,
    freed: float,
    cost: Callable[[float], str],
) -> Iterator[str]:
    """What lies beyond a safe plan that frees `freed`. `cost` puts a cost in words."""
    if with_downtime:
        hosts = counted(with_downtime.hosts_freed, "host")
        more = f"{hosts} in all, or {cost(with_downtime.cost_freed)}"
        yield f"Moves with downtime would free {more} (moves --reclaim --allow-downtime)."
    if by_allocations is not None and by_allocations > freed:
        most = cost(by_allocations)
        yield f"With no reserve (--reserve none), the saving is at most {most}."


def promise_words(
    spare: bool, reserve: float | None, months: int | None, cluster: bool, by_pool: bool = False
) -> str:
    """What a plan that switches hosts off keeps."""
    said = [f"The cluster keeps its quorum{', even if one more node fails' * spare}."] * cluster
    if spare:
        said.append("No loss of a host strands more guests than it does today.")
    if reserve is None:
        said.append("There is no reserve, so hosts may be filled.")
    else:
        growth = f", which covers {counted(months, 'month')} of growth" if months else ""
        if months and by_pool:
            growth = f", and more where {counted(months, 'month')} of its highest growth need it"
        where = "pool" if cluster else "pool and zone"
        said.append(f"Each {where} keeps {reserve:.0%} free, or all that it has free now{growth}.")
        said.append("Every flavor that boots still does.")
    return " ".join(said)


def stopped_guest_words(guests: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Each is the name of a stopped guest or a template, and its new host."""
    if guests:
        moves = some_of((f"{name} to {host}" for name, host in guests), 12)
        yield f"Stopped guests and templates must leave too: {moves}."


def forecast_section(pools: Sequence[PoolGrowth], use: str) -> Section | None:
    """Each pool's growth and when it runs out. `use` says what a plan does with that."""
    labels = pool_labels(own.pool for own in pools)
    known = [own for own in pools if own.forecast.by_month]
    if not known:
        return None

    def row(own: PoolGrowth) -> tuple[Cell, ...]:
        found = own.forecast
        if not found.resource:
            return labels[own.pool], None, found.days, "no estimate", None, None, None
        low, high = (found.by_month[end][found.months or 0] - 1 for end in ("low", "high"))
        # Compound percentages say little about a pool that may be empty by then.
        interval = (
            f"{found.low:+.1f}% to {found.high:+.1f}%" if low > -1 else f"up to {found.high:+.1f}%"
        )
        figures = f"{found.percent:+.1f}%", interval, f"{low:+.0%} to {high:+.0%}"
        return (
            labels[own.pool],
            resource_noun(found.resource),
            found.days,
            *figures,
            full_range(own),
        )

    titles = ["Days", "A month", "Interval", "In all", "Full in month"]
    key = (
        f"Growth is that of each pool's scarcest resource over the next "
        f"{counted(known[0].forecast.months or 0, 'month')}, with a {CONFIDENCE:.0%} interval. "
        f"A pool is full at its first refusal, if today's hosts all stay. {use}"
    )
    table = Table(["Pool", "Resource"], titles, [row(own) for own in pools])
    return Section("Growth, from the history", [table, Text(key, "quiet")])


def full_range(own: PoolGrowth) -> str:
    """The months in which a pool may run out, such as "4 to 9"."""
    early, late = own.earliest, own.latest
    if not early or not early.scheduler_complete:
        return "not decided"
    if early.scheduler is None:
        return f"after {early.months}"
    if not late or not late.scheduler_complete or late.scheduler is None:
        return f"{early.scheduler} or later"
    return " to ".join(map(str, sorted({early.scheduler, late.scheduler})))


def run_out_text(subject: str, policy: str, months: RunOut) -> Text:
    def when(month: int | None) -> str:
        if month is None:
            return f"after month {months.months}"
        return f"in month {month}" if month else "at once"

    own, best = when(months.scheduler), when(months.best)
    if not months.scheduler_complete:
        own = f"no sooner than month {months.scheduler}"
    if months.best != months.bound:
        latest = "" if months.bound is None else f" and no later than month {months.bound}"
        best = f"no sooner than month {months.best}{latest}"
    return Text(f"{subject} runs out {own} under {policy}, and {best} at best.")
