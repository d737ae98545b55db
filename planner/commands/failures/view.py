"""The page of `planner failures`."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

from instances.formats.doubt import Doubt
from instances.model.names import some_of
from instances.model.units import size
from planner.commands.failures.load import LossLoads
from planner.commands.failures.report import FailureReport
from planner.questions.host_loss import Case
from planner.questions.load import TOLERATED, later_days
from planner.questions.load_view import (
    hottest_words,
    load_chart,
    measured_load_section,
    overload_cell,
    overloaded_words,
    time_share,
    time_share_cell,
    unmeasured_words,
)
from planner.report.blocks import Block, Bullets, Cell, HtmlOnly, Page, Section, Table, Text
from planner.report.words import counted

MOST_ROWS = 10
_NO_BYSTANDERS = "Only the guests of lost hosts move, also at best. No bystander makes room."
_ASK_MOVES = " `planner moves --empty HOST` lets bystanders move too."
_VERDICTS = {
    True: "every guest finds a home",
    False: "guests are left without a home",
    None: "not decided",
}


def page(report: FailureReport) -> Page:
    failing = report.failing
    lost = sum(case.stands_for for case in failing)
    tally = f"Cases: {_many(report.total)}. The scheduler fails in {_many(lost)}."
    if report.untried:
        tally += f" Not tried: {_many(report.untried)}, for want of time or past the case limit."
    rows = [
        (c.name, _many(c.stands_for), c.guests, len(c.policy_homeless), len(c.homeless), c.bound)
        for c in failing
    ]
    cases = Table(
        ["Lost"], ["Like cases", "Guests", "Scheduler", "Best", "Bound"], rows, (), MOST_ROWS
    )
    # The page begins by saying that the answer is unknown, and goes on with the facts given.
    given = replace(report, cases=tuple(replace(case, doubt=Doubt()) for case in report.cases))
    verdicts = given if report.doubt else report
    return Page(
        f"{report.name}: on {report.question}",
        Text(
            f"With {report.policy}: {_VERDICTS[verdicts.policy_survives]}. "
            f"At best: {_VERDICTS[verdicts.survives]}."
            + (_load_finding(report.load, bool(failing)) if report.load else "")
        ),
        [
            Text(tally),
            Text(_zones(failing)),
            Text(_NO_BYSTANDERS + _ASK_MOVES * (report.survives is False), "quiet"),
            Section("Guests without a home", [cases]),
            _worst(failing[0]) if failing else None,
            _load(report.load) if report.load else None,
            _memory(report) if failing or report.total == 1 else None,
        ],
    )


def _many(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about {Decimal(count):.1e}"


def _zones(failing: list[Case]) -> str:
    """In how many cases the scheduler would place every guest, were none tied to its zone."""
    cases, zones = Counter[bool](), dict[str, None]()
    for case in failing:
        if case.held_by_zone:
            cases[len(case.held_by_zone) == len(case.policy_homeless)] += case.stands_for
            zones |= dict.fromkeys(case.held_by_zone.values())
    shares = [
        f"{what} in {_many(count)} of them"
        for what, count in (("the cause", cases[True]), ("one cause", cases[False]))
        if count
    ]
    said = f"A zone is {', and '.join(shares)}: guests that must stay in {some_of(zones)}"
    return f"{said} would find a host in another zone." if zones else ""


def _worst(case: Case) -> Section:
    best = some_of(case.homeless, MOST_ROWS) or "none"
    blocks = (
        Bullets([f"{guest}: {why}" for guest, why in case.policy_homeless.items()], MOST_ROWS),
        Text(f"Without a home in the best packing found: {best}."),
    )
    return Section(f"Worst case: {case.name}, with {counted(case.guests, 'guest')}", blocks)


def _load_finding(load: LossLoads, some_homeless: bool) -> str:
    """The sentences that follow the verdicts, each after a space."""
    said = []
    if overloading := load.overloading:
        worst = overloading[0]
        said.append(
            f"Hosts are overloaded in {counted(len(overloading), 'case')}: without {worst.name}, "
            f"for {time_share(worst.overload.share)} of their time, "
            f"against {time_share(load.before.share)} today."
        )
    elif load.before.hottest_share > TOLERATED:
        often = time_share(load.before.hottest_share)
        said.append(f"Even today, {load.before.hottest} is overloaded {often} of the time.")
    elif not (load.untried or some_homeless):
        said.append("The hosts that are left carry the measured load.")
    if overloading or load.before.hottest_share > TOLERATED:
        said += unmeasured_words(load.coverage)
    if load.untried:
        said.append(f"Cases whose load was not replayed: {_many(load.untried)}.")
    return "".join(f" {sentence}" for sentence in said)


def _load(load: LossLoads) -> Section:
    shown, coverage = load.overloading or load.losses[:1], load.coverage
    rows: list[tuple[Cell, ...]] = [
        ("Today", overload_cell(load.before), None, hottest_words(load.before))
    ]
    for loss in shown:
        overload, hottest = overload_cell(loss.overload), hottest_words(loss.overload)
        rows.append((f"Without {loss.name}", overload, time_share_cell(loss.added), hottest))

    def chart() -> list[Block]:
        worst = {f"Without {loss.name}": load.replay_after(loss) for loss in shown[:1]}
        return [load_chart({"Today": later_days(load.cloud), **worst})]

    key = (
        f"{overloaded_words(coverage)} Added is the overloaded time that the loss adds, summed "
        "over the hosts: 100% is one host throughout. A guest without a home adds no load."
    )
    table = Table(["CPU load"], ["Overloaded", "Added"], rows, ["Hottest host"], 1 + MOST_ROWS)
    return measured_load_section(coverage, table, HtmlOnly(chart), Text(key, "quiet"))


def _memory(report: FailureReport) -> Section:
    rows = [
        (host, size(used), size(physical), f"{used / physical:.0%}" if physical else None)
        for host, used, physical in report.peak_memory
    ]
    table = Table(["Host"], ["Peak", "Physical", "Share"], rows, most=MOST_ROWS)
    return Section("Memory of the hosts that the scheduler moves guests to", [table])
