"""The caveats of a purchase, and what they leave of its proofs."""

from collections.abc import Sequence
from dataclasses import replace

from instances.formats.caveats import Caveat, merged
from instances.formats.doubt import Doubt, Figure
from instances.host_types import HostType
from instances.mobility.rule import Mobility, doubted
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from instances.purchases import PlanTerms, Quote
from planner.questions.load import unmeasured_caveats
from solvers import Policy, Standing, existing_violations


def purchase_caveats(
    cloud: Cloud,
    types: Sequence[HostType],
    policy: Policy,
    survive: bool,
    terms: PlanTerms | None,
    notes: Sequence[Caveat],
) -> tuple[Caveat, ...]:
    """They are judged with a host of each type, and also for the servers that must move."""
    on_sale = (host for kind in types if kind.limit != 0 for host in kind.copies(1))
    offered, guests = cloud.add_hosts(on_sale).under(policy.rules), list(cloud.requests)
    notes = [*notes, *existing_violations(cloud), *(unmeasured_caveats(cloud) if terms else ())]
    mobility = Mobility(offered, policy.nova_config)
    retiring = {host for entry in (terms.retirements if terms else ()) for host in entry.hosts}
    if survive:
        notes += doubted(mobility.unknowns("restart"))
        targets = ((s, mobility.targets(s, "restart", doubtful=True)) for s in cloud.servers)
        guests += (server.as_request() for server, hosts in targets if hosts != frozenset())
    else:
        guests += (server.as_request() for server in cloud.only_hosts(retiring).servers)
    if retiring:
        moving = {server.name for server in cloud.only_hosts(retiring).servers}
        if unsure := [name for name in mobility.unknowns("move") if name in moving]:
            text = f"moves of {some_of(unsure)} that may be impossible are left out"
            notes.append(Caveat(text, (Figure.BOUND,), "where some servers can move"))
    general = Standing(offered, policy).caveats(guests)
    return judge_caveats(offered.with_requests(guests), merged(notes, general))


def qualified(quote: Quote, doubt: Doubt) -> Quote:
    if not doubt or (quote.status == "impossible" and Figure.BOUND not in doubt):
        return quote
    bounds = ((own, own.bound and doubt.bound(own.bound)) for own in quote.pools)
    pools = tuple(replace(own, status="unknown", bound=bound) for own, bound in bounds)
    bound = quote.bound and doubt.bound(quote.bound)
    return replace(quote, status="unknown", bound=bound, pools=pools)
