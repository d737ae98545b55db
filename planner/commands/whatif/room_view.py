"""What the page of a study without requests says of room and of lost hosts."""

from collections.abc import Iterator, Sequence
from math import floor

from instances.formats.result import Interval
from instances.model.names import some_of
from planner.commands.whatif.ranking import RoomChange, ScenarioComparison, Verdict
from planner.commands.whatif.report import StudyReport
from planner.commands.whatif.runs import FATAL, HEADROOM, SIDES, Run
from planner.report.blocks import Block, Bullets, Cell, HtmlOnly, Section, Table, Text, Tone
from planner.report.words import counted, span

READING = (
    "Room is how many more guests of one flavor the policy boots, once it has placed the guests "
    "that a scenario adds or displaces. A loss of one host is fatal if some guest then finds no "
    "home. At best is with the best packing of the new or stranded guests."
)
_MOST_NAMED = 3
_MOST_ROWS = 5
_TONES: dict[Verdict, Tone] = {"better": "good", "worse": "warning", "harmful": "bad"}
_OPENINGS: dict[Verdict, str] = {
    "better": "does best",
    "same": "changes neither room nor survived losses",
    "mixed": "has gains and costs",
    "unclear": "cannot be judged in full",
    "worse": "is worse",
    "harmful": "does harm",
}


def room_finding(report: StudyReport) -> str:
    """The first of the ranking, and the scenarios that do harm."""
    if not report.ranking:
        return "No scenario could be compared with the baseline."
    first, *rest = report.ranking
    said = []
    if rest and first.verdict != "better":
        proven = " proven" * any(found.verdict == "unclear" for found in report.ranking)
        said.append(f"No scenario is{proven} better than the baseline in every way.")
    if first.verdict == "same":  # What the others change says more.
        first = next((found for found in rest if found.verdict != "same"), first)
    if first.verdict == "worse":  # With nothing to gain, the largest fall says most.
        first = [found for found in report.ranking if found.verdict == "worse"][-1]
    alone = first.verdict == "better" and not rest
    said.append(_sentence(first, "beats the baseline" if alone else _OPENINGS[first.verdict]))
    harmful = [found for found in rest if found.verdict == "harmful" and found is not first]
    if harmful:
        *others, worst = harmful
        said.append(f"{worst.label} does harm: {worst.harms[0]}.")
        if others:
            labels = some_of(found.label for found in others)
            said.append(f"So {'do' if others[1:] else 'does'} {labels}.")
    baseline = report.baselines[first.seed]
    if fatal := len(baseline.losses["policy"]["fatal"]):
        hosts = counted(baseline.losses["hosts"], "host")
        least = "at least " * bool(baseline.losses["policy"]["open"])
        said.append(f"In the baseline, the loss of {least}{fatal:,} of {hosts} is already fatal.")
    return " ".join(said)


def room_blocks(report: StudyReport) -> Iterator[Block]:
    runs = {(run.label, run.seed): run for run in report.runs}
    ranked = [(found, runs[found.label, found.seed]) for found in report.ranking]
    baseline = next(iter(report.baselines.values()))
    rows: list[Sequence[Cell]] = [(baseline.label, "", *_fatal(baseline), "")]
    for found, run in ranked:
        verdict = Text(found.verdict, _TONES.get(found.verdict, ""))
        rows.append((found.label, verdict, *_fatal(run), _tally(found.changes)))
    yield Table(["Scenario", "Verdict"], ["Fatal losses", "At best"], rows, ["Flavors with"])
    for found, run in ranked:
        notes = [f"{text[0].upper()}{text[1:]}." for text in (*found.harms, *_rest(found))]
        before = report.baselines[run.seed]
        changes = [
            (c.flavor, span(c.before), span(c.after), _percent(c), _at_best(before, run, c.flavor))
            for c in found.changes
        ]
        table = Table(
            ["Room for"], ["Baseline", "Scenario", "Change", "At best"], changes, most=_MOST_ROWS
        )
        seed = f", on its worst seed ({run.seed})" * (len(report.baselines) > 1)
        yield Section(found.label + seed, [Bullets(notes), table])
    yield HtmlOnly(lambda: [_all_room(baseline)])


def telling_figures(report: StudyReport, runs: Sequence[Run]) -> list[str]:
    """The fatal losses, and the room for the flavors that these runs change most."""
    labels = {run.label for run in runs}
    changes = [c for found in report.ranking if found.label in labels for c in found.changes]
    flavors = dict.fromkeys(c.flavor for c in _most_changed(changes))
    return [FATAL, *(HEADROOM + flavor for flavor in flavors)]


def _most_changed(changes: Sequence[RoomChange]) -> list[RoomChange]:
    """The largest changes. Where room both rises and falls, they show both."""
    ordered = sorted(changes, key=lambda change: -abs(change.size))
    largest = list({c.flavor: c for c in reversed(ordered)}.values())
    largest.sort(key=ordered.index)
    named = largest[:_MOST_NAMED]
    other_way = (c for c in largest if all(c.size * shown.size < 0 for shown in named))
    return [*named[:-1], other] if (other := next(other_way, None)) else named


def _sentence(found: ScenarioComparison, opening: str) -> str:
    named = _most_changed(found.changes)
    parts = [*found.harms]
    if named:
        each = ", ".join(map(_in_words, named))
        more = len(found.changes) - len(named)
        parts.append(f"room for {each}" + f" and {counted(more, 'more flavor')}" * bool(more))
    parts += _rest(found)
    if found.verdict in ("better", "mixed", "worse") and not found.doubts:
        parts.append("no loss of a host becomes fatal")
    return f"{found.label} {opening}{': ' * bool(parts)}{'; '.join(parts)}."


def _rest(found: ScenarioComparison) -> Iterator[str]:
    if found.misplaced:
        yield f"{counted(found.misplaced, 'server')} would have to move to match the layout"
    if hosts := found.now_survived:
        yield f"the loss of {'any of ' * (len(hosts) > 1)}{some_of(hosts)} is now survived"
    yield from (f"{doubt} is unknown" for doubt in found.doubts)


def _in_words(change: RoomChange) -> str:
    counts = f"{span(change.before)} → {span(change.after)}"
    return " ".join(filter(None, (change.flavor, _percent(change), f"({counts})")))


def _percent(change: RoomChange) -> str:
    """Between open bounds it is the least that the change can be. A rise from 0 has none."""
    before, after = change.ends
    if not before:
        return ""
    exact = change.before.low == change.before.high and change.after.low == change.after.high
    share = 100 * abs(after - before) / before
    whole = round(share) if exact and not 99 < share < 100 else floor(share)
    figure = f"{whole:,}" if share >= 1 else f"{share:.1g}"
    return f"{'+' if after > before else '-'}{figure}%" + " or more" * (not exact)


def _tally(changes: Sequence[RoomChange]) -> str:
    more = sum(change.size > 0 for change in changes)
    counts = {"more": more, "less": len(changes) - more}
    return ", ".join(f"{word} room: {count:,}" for word, count in counts.items() if count)


def _fatal(run: Run) -> Iterator[str]:
    for side in SIDES:
        known = run.settled(side, FATAL)
        yield f"{span(run.figures(side)[FATAL])} of {run.losses['hosts']:,}" if known else "unknown"


def _at_best(baseline: Run, run: Run, flavor: str) -> str:
    return " → ".join(_known(each.room(flavor, "optimum")) for each in (baseline, run))


def _known(room: Interval | None) -> str:
    return span(room) if room else "unknown"


def _all_room(baseline: Run) -> Section:
    rows = [(f, *(_known(baseline.room(f, side)) for side in SIDES)) for f in baseline.flavors]
    return Section("Room in the baseline", [Table(["Flavor"], ["Policy", "At best"], rows)])
