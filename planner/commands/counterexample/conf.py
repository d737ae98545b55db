"""The nova.conf that goes with a counterexample."""

from dataclasses import replace

from planner.commands.counterexample.judge import Trial
from solvers import NovaPolicy, simulate
from solvers.greedy.nova.options import needs_placement


def explicit(policy: NovaPolicy, trial: Trial, seed: int) -> tuple[NovaPolicy, bool]:
    """The policy with `true` or `false` for `auto`, and whether it decides just the same."""
    if policy.config.pci_in_placement is not None:
        return policy, True
    instance = trial.cloud.instance
    needed = any(map(needs_placement, instance.pci_aliases)) or any(
        card.attach == "pci" for host in instance.hosts for card in host.gpus
    )
    variants = [
        replace(policy, config=policy.config.with_options({"pci_in_placement": value}))
        for value in ([True] if needed else [False, True])
    ]
    for variant in variants:
        if simulate(trial.cloud, variant, seed).placements == trial.outcome.placements:
            return variant, True
    return variants[0], False


def conf_text(policy: NovaPolicy) -> str:
    config = policy.config
    if config.pci_in_placement:
        config = replace(config, report_in_placement=True)
    # Against a base of `auto`, the value is written even where it is Nova's default.
    lines = config.to_conf_lines(replace(type(config)(), pci_in_placement=None))
    if config.pci_in_placement is None:
        lines = config.to_conf_lines()
    return "".join(f"{line}\n" for line in lines)
