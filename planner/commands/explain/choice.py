"""Which weigher decided where a guest lands."""

from planner.commands.explain.report import HostChoice, RankedHost
from planner.report.words import counted
from solvers import Decision

_TOP_HOSTS = 4  # as many as fit side by side in a terminal
_PENALTY = "BuildFailureWeigher"


def choice_of(decision: Decision, chosen: str) -> HostChoice:
    order = list(decision.ranking)
    # A host with a failed build ranks last, and is the one that people wonder about.
    penalised = [h for h, w in decision.weighings.get(_PENALTY, {}).items() if w.contribution]
    shown = {*order[:_TOP_HOSTS], chosen, *penalised[:1]}
    hosts = tuple(
        _ranked(decision, host, rank, order[0])
        for rank, host in enumerate(order, 1)
        if host in shown
    )
    summary, decided_by = _decider(decision, hosts, chosen)
    if penalised and decided_by != _PENALTY:
        summary += (
            f" {_PENALTY} holds back {counted(len(penalised), 'host')} with failed builds, "
            f"such as {penalised[0]}, until a build succeeds there or nova-compute restarts."
        )
    return HostChoice(summary, decided_by, hosts)


def _decider(
    decision: Decision, hosts: tuple[RankedHost, ...], chosen: str
) -> tuple[str, str | None]:
    if len(hosts) == 1:
        return f"Only {chosen} passes the filters, so no weigher has a say.", None
    best, second = hosts[:2]
    if chosen != best.host and any(attempt.failure for attempt in decision.attempts):
        return f"A claim failed on an earlier choice, so the alternate {chosen} takes it.", None
    if chosen != best.host:
        return f"{chosen} is drawn at random from the best hosts; {best.host} ranks first.", None
    if second.lost_by is None:
        tied = sum(weight == best.weight for weight in decision.ranking.values())
        return f"{tied:,} hosts tie. Nova leaves their order open; here the file's decides.", None
    name, lead = second.lost_by, best.weight - second.weight
    share = best.weighers[name].contribution - second.weighers[name].contribution
    verb = "decided" if share >= lead else "counted most"
    summary = (
        f"{name} {verb}: {share:+,.3g} for {chosen}, which leads {second.host} by {lead:,.3g}."
    )
    return summary, name


def _ranked(decision: Decision, host: str, rank: int, best: str) -> RankedHost:
    weighers = {name: by_host[host] for name, by_host in decision.weighings.items()}

    def loss(name: str) -> float:
        return decision.weighings[name][best].contribution - weighers[name].contribution

    behind = decision.ranking[host] < decision.ranking[best]
    lost_by = max(weighers, key=loss) if behind else None
    return RankedHost(host, rank, decision.ranking[host], weighers, lost_by)
