"""The nova.conf that goes with a counterexample."""

from dataclasses import replace

from instances.nova.config import NovaConfig
from planner.commands.counterexample.comparison import PolicyComparison
from solvers import Budget, Policy, needs_placement, simulate

_GRACE_SECONDS = 1  # A small cloud is replayed even when the time is up.


def without_auto(policy: Policy, lost: PolicyComparison, budget: Budget) -> tuple[Policy, bool]:
    """The policy with a true or false `pci_in_placement`, and whether it decides just the same."""
    if not policy.nova_config or policy.nova_config.pci_in_placement is not None:
        return policy, True
    cloud = lost.cloud
    needed = any(map(needs_placement, cloud.pci_aliases)) or any(
        card.attach == "pci" for host in cloud.hosts for card in host.hardware.cards
    )
    values = [True] if needed else [False, True]
    variants = [policy.with_options({"pci_in_placement": value}) for value in values]
    time = budget if budget.remaining > _GRACE_SECONDS else Budget(_GRACE_SECONDS)
    for variant in variants:
        replay = simulate(cloud, variant, budget.seed, time)
        if replay.placements == lost.outcome.placements and not replay.undecided:
            return variant, True
    return variants[0], False


def conf_text(config: NovaConfig) -> str:
    if config.pci_in_placement is None:
        lines = config.to_conf_lines()
    else:  # Against a base of `auto`, the value is written even where it is Nova's default.
        reported = config.report_in_placement or config.pci_in_placement
        config = replace(config, report_in_placement=reported)
        lines = config.to_conf_lines(NovaConfig(pci_in_placement=None))
    return "".join(f"{line}\n" for line in lines)
