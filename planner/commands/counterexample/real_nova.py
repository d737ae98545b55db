"""Makes a counterexample repeatable on a real Nova: its nova.conf, and its running servers."""

from dataclasses import replace

from instances.export import as_instance
from instances.formats.caveats import REPLAY, Caveat
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.devices import needs_placement
from instances.model.guests import Request, Server
from instances.model.running import own_resources
from instances.nova.config import NovaConfig
from instances.resolve import resolve
from planner.questions.regret.proof import PolicyComparison, compare
from planner.questions.replay import GRACE_SECONDS, simulate
from solvers import Budget, Policy


def without_auto(
    lost: PolicyComparison, objective: str, budget: Budget, notes: list[Caveat]
) -> tuple[PolicyComparison, bool]:
    """Replace `pci_in_placement = auto`, which Nova lacks, and say if the decisions changed."""
    cloud, policy = lost.cloud, lost.policy
    if not policy.nova_config or policy.nova_config.pci_in_placement is not None:
        return lost, False
    needed = any(map(needs_placement, cloud.pci_aliases)) or any(
        card.attach == "pci" for host in cloud.hosts for card in host.hardware.cards
    )
    values = [True] if needed else [False, True]
    variants = [policy.with_options({"pci_in_placement": value}) for value in values]
    time = budget if budget.remaining > GRACE_SECONDS else Budget(GRACE_SECONDS)
    for variant in variants:
        replay = simulate(cloud, variant, budget.seed, time)
        if replay.placements == lost.outcome.placements and not replay.undecided:
            return replace(lost, policy=variant), False
    if budget.remaining and (again := compare(cloud, variants[0], objective, budget)).better:
        text = "pci_in_placement = auto decides otherwise; this is for the lines shown"
        notes.append(Caveat(text))
        return again, True
    text = (
        "the loss was proven only with pci_in_placement = auto, which Nova does not have; "
        "shrink again with a policy that sets it to true or false"
    )
    notes.append(Caveat(text, REPLAY))
    return lost, False


def as_booted(
    lost: PolicyComparison, objective: str, budget: Budget, notes: list[Caveat]
) -> tuple[PolicyComparison, bool]:
    """The loss with the running servers where booting would put them, and whether they moved."""
    if (booted := _booted_servers(lost.cloud, lost.policy)) is not None:
        if [s.placement for s in booted] == [s.placement for s in lost.cloud.servers]:
            return lost, False
        moved = resolve(as_instance(replace(lost.cloud, servers=tuple(booted)), ["servers"]))
        if (again := compare(moved, lost.policy, objective, budget)).better:
            text = "running servers were moved to the cells and devices that booting gives them"
            notes.append(Caveat(text))
            return again, True
    text = "booting the running servers in file order would not place them as they are here"
    notes.append(Caveat(text))
    return lost, False


def conf_text(config: NovaConfig) -> str:
    if config.pci_in_placement is None:
        lines = config.to_conf_lines()
    else:  # Against a base of `auto`, the value is written even where it is Nova's default.
        reported = config.report_in_placement or config.pci_in_placement
        config = replace(config, report_in_placement=reported)
        lines = config.to_conf_lines(NovaConfig(pci_in_placement=None).in_release(config.release))
    return "".join(f"{line}\n" for line in lines)


def _booted_servers(cloud: Cloud, policy: Policy) -> list[Server] | None:
    """The servers, if booted one by one on their hosts. None if Nova would refuse one."""
    booted: list[Server] = []
    for server in cloud.servers:
        held, demand = server.placement, server.demand
        hosts = tuple(replace(h, enabled=h.name == held.host, up=True) for h in cloud.hosts)
        request = Request(server.name, demand, project=server.project)
        before = replace(cloud, hosts=hosts, servers=tuple(booted), requests=(request,))
        made = policy.start(before).place(request)
        if not isinstance(made, Placement):
            return None
        by_flavor = server.resources == own_resources(demand, held.providers)
        resources = own_resources(demand, made.providers) if by_flavor else server.resources
        placement = replace(made, page_sizes_kb=held.page_sizes_kb)
        booted.append(replace(server, placement=placement, resources=resources))
    return booted
