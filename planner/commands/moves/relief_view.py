"""What the page of `planner moves --relieve` adds: the hot hosts, and what becomes of each."""

from collections.abc import Iterator

from instances.formats.plan import HotHost
from instances.model.names import some_of
from planner.commands.moves.report import MovesReport
from planner.questions.views import moves_words
from planner.report.blocks import Bullets, Section, Table, Text, Tone
from planner.report.words import counted, objective_figure, objective_label

MOST_HOSTS = 20
_TONES: dict[str, Tone] = {"optimal": "good", "impossible": "bad"}
_VERDICTS = {
    "hot": Text("still hot", "bad"),
    "unknown": Text("not known", "warning"),
    "relieved": Text("relieved", "good"),
}


def relief_finding(report: MovesReport) -> Text:
    if not report.hot_hosts:
        return Text("No host is over the ceiling, so no server needs to move.", "good")
    return Text(" ".join(_sentences(report)), _TONES.get(report.status, "warning"))


def _sentences(report: MovesReport) -> Iterator[str]:
    hot, unknown = (_names(report, verdict) for verdict in ("hot", "unknown"))
    least = report.objectives["hot_hosts"].bound
    if hot:
        start = "Not every host can be relieved" if least else "Not decided"
        reasons = {entry.reason for entry in report.hot_hosts if entry.verdict == "hot"}
        why = f" ({'for each, ' * (len(hot) > 1)}{reasons.pop()})" if len(reasons) == 1 else ""
        yield f"{start}: {some_of(hot)} {'stay' if hot[1:] else 'stays'} over the ceiling{why}."
    if report.moves:
        moves = moves_words(len(report.moves), sum(move.downtime for move in report.moves))
        done = [counted(len(report.plan.relieved), "other host" if hot else "host")]
        if eased := sum(h.peak_after < h.peak for h in report.hot_hosts if h.host in unknown):
            done = done * bool(report.plan.relieved)
            done.append(f"the measured load of {counted(eased, 'host')}")
        plan = "A partial plan" if hot else "The plan"
        yield f"{plan} brings {' and '.join(done)} under the ceiling with {moves}."
        yield _proof(report)
    elif not hot:
        yield "No host is known to be over the ceiling, so no move is planned."
    if least and least < len(hot):
        yield f"Another plan may leave fewer hosts over it, but at least {least:,}."
    if report.cut_short:
        yield "Time ran out, so a longer --time-limit may find a better plan."
    if unknown:
        yield (
            f"{some_of(unknown)} {'is' if len(unknown) == 1 else 'are'} over it only if unmeasured "
            "servers count at their full size, and no move is made for that."
        )


def _proof(report: MovesReport) -> str:
    _, (name, entry), _ = report.objectives.items()
    if entry.bound == entry.value:
        less = "with fewer moves" if name == "moves" else "by moving less memory"
        return f"No plan does as much {less}."
    least = f" ({objective_label(name).lower()}: at least {objective_figure(name, entry.bound)})"
    return f"That is not proven best{'' if entry.bound is None else least}."


def _names(report: MovesReport, verdict: str) -> list[str]:
    return [entry.host for entry in report.hot_hosts if entry.verdict == verdict]


def hot_hosts_section(report: MovesReport) -> Section | None:
    def rank(entry: HotHost) -> tuple[int, float]:
        return list(_VERDICTS).index(entry.verdict), -entry.peak

    if not (hosts := sorted(report.hot_hosts, key=rank)):
        return None
    rows = [
        (
            entry.host,
            "CPUs" if entry.resource == "cpu" else entry.resource,
            f"{entry.peak:.1%}",
            f"{entry.peak_after:.1%}",
            _VERDICTS[entry.verdict],
        )
        for entry in hosts
    ]
    table = Table(["Host", "Load on"], ["Peak today", "After"], rows, ["Result"], MOST_HOSTS)
    reasons = Bullets([f"{e.host}: {e.reason}." for e in hosts if e.reason], MOST_HOSTS)
    key = Text("A peak is that of the host's measured servers, over all days.", "quiet")
    return Section("Hosts over the ceiling", [table, reasons, key])
