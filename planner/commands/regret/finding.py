"""What a regret report shows, in words. No sentence claims more than its interval proves."""

from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.commands.regret.report import RegretReport, Today
from planner.questions.regret.answer import PolicyReport, Spread
from planner.report.words import counted, number, span

FORESIGHT = (
    "The optimum knows every request in advance, and may turn one large guest down for two small "
    "ones; a scheduler cannot. The longest prefix that fits needs no such choice."
)
HOW_TO_READ = (
    "Regret is the distance to the optimum under the policy's own filters. Soft misses and host "
    "cost are compared on the requests that the policy admitted. A range runs from the best "
    "packing found to the proven bound."
)
_UNITS = {"gpus": "GPUs", "vcpus": "vCPUs", "ram": "GiB of memory"}


def finding(report: RegretReport) -> str:
    """The headline. It is about the first policy, which is taken to be the one in use."""
    entry = report.policies[0]
    if not report.cloud.requests and not report.unreplayed:
        return grade(report.today) if report.today else "There are no requests or servers to grade."
    if report.unreplayed:
        reached, admitted = len(report.cloud.requests), _admission(report.cloud, entry)
        cut = f"The replays reached only {reached:,} of {reached + report.unreplayed:,} arrivals"
        sentences = [f"{cut}, so the regret is unknown. Of those, {admitted}."]
    elif entry.outcome.doubt or entry.optimum.doubt:
        count, asked = len(entry.outcome.valid_placements), len(report.cloud.requests)
        admits = f"{entry.policy} admits {count:,} of {counted(asked, 'request')}"
        return f"{admits}. No regret is proven, nor ruled out."
    else:
        sentences = [_verdict(report.cloud, entry), *_trade(entry)]
    if broken := len(entry.outcome.violations):
        sentences.append(f"It also makes {counted(broken, 'placement')} that the rules forbid.")
    if unmodelled := entry.outcome.not_modelled:
        sentences.append(f"This leaves out what is not modelled: {some_of(unmodelled)}.")
    return " ".join(sentences)


def grade(today: Today) -> str:
    """What the placement of the running servers wastes."""
    unit = f" {today.cost_unit}" if today.cost_unit else ""
    hosts, regret, least = counted(today.hosts, "host"), today.regret, today.least
    said = f"The cloud has {hosts} on, at a cost of {number(today.host_cost)}{unit}."
    if regret.low:
        fewer = f"{counted(least.hosts, 'host')} would do after {counted(least.moves, 'move')}"
        said += f" With a safe plan, {fewer}. The regret is {span(regret)}{unit}."
    elif regret.high:
        said += " No safe plan that costs less was found, and none was ruled out."
    else:
        said += " No safe plan costs less."
    tight = today.least_without_spare
    if tight.hosts < least.hosts and not today.doubt:
        said += f" With no spare and no reserve, the servers fit on {tight.hosts:,}."
    return said


def _verdict(cloud: Cloud, entry: PolicyReport) -> str:
    admitted = _admission(cloud, entry)
    savings = ", or ".join(_savings(entry))
    if savings:
        return f"{admitted}. The guests that it admits could be placed {savings}."
    if any(interval.high for interval in entry.regret.values()):
        unproven = "" if entry.regret["admitted"].low else "; no regret is proven, nor ruled out"
        return f"{admitted}{unproven}."
    return f"{admitted}, and has no regret."


def _trade(entry: PolicyReport) -> list[str]:
    if not (large := entry.large_guests_refused):
        return []
    best = "optimum" if entry.optimum.status == "optimal" else "best packing found"
    return [
        f"The {best} gains only by refusing large guests ({some_of(large.flavors)}): it admits "
        f"{number(large.optimum_admits)} {_UNITS[large.measure]}, against "
        f"{number(large.policy_admits)}. --value {large.measure} weighs guests by their size."
    ]


def leaders(report: RegretReport) -> str | None:
    """A policy that a missing fact bears on is left out, unless the headline is in doubt too."""
    unsure = [] if report.doubt else [e.policy for e in report.policies if e.outcome.doubt]
    left_out = f"Missing facts leave the result of {some_of(unsure)} unknown." * bool(unsure)
    ranked = [entry for entry in report.policies if entry.policy not in unsure]
    if len(ranked) < 2:
        return left_out or None
    best = min(entry.rank for entry in ranked)
    first = [entry.policy for entry in ranked if entry.rank == best]
    if len(first) == len(ranked):
        said = f"All {len(first)}{' other' * bool(unsure)} policies tie in this arrival order."
    else:
        *others, last = first
        who = f"{', '.join(others)} and {last} rank" if others else f"{last} ranks"
        said = f"In this arrival order, {who} first of {len(ranked)}."
    return f"{left_out} {said}".strip()


def spread(figures: Spread) -> str:
    if figures.least == figures.most:
        return number(figures.median)
    return f"{number(figures.median)} ({number(figures.least)} to {number(figures.most)})"


def _admission(cloud: Cloud, entry: PolicyReport) -> str:
    regret, count = entry.regret["admitted"], len(entry.outcome.valid_placements)
    said = f"{entry.policy} admits {count:,} of {counted(len(cloud.requests), 'request')}"
    by_count = all(request.value == 1 for request in cloud.requests)
    if not regret.high:
        if count == len(cloud.requests):
            return said
        return f"{said}, as {'many' if by_count else 'much value'} as any packing can"
    amount = span(regret) if regret.low else f"at most {number(regret.high)}"
    if by_count:
        return f"{said}, {amount} fewer than the optimum"
    return f"{said}, worth {amount} less than the optimum's"


def _savings(entry: PolicyReport) -> list[str]:
    """Each is proven by a packing of its own, so they may not be had together."""
    misses, cost = entry.regret["soft_misses"], entry.regret["host_cost"]
    savings = []
    if misses.low:
        savings.append(f"with {span(misses)} fewer soft {'miss' if misses.high == 1 else 'misses'}")
    if cost.low:
        savings.append(f"on hosts that cost {span(cost)} less")
    return savings
