"""Finds a policy by name."""

from os import PathLike

from instances.errors import unknown
from solvers.greedy.classics import CLASSICS
from solvers.greedy.policy import Policy
from solvers.greedy.proxmox.policy import ProxmoxPolicy


def list_policies() -> list[Policy]:
    return [ProxmoxPolicy("proxmox-basic", "basic"), ProxmoxPolicy("proxmox-static"), *CLASSICS]


def find_policy(spec: str | PathLike[str] | Policy) -> Policy:
    if isinstance(spec, Policy):
        return spec
    known = {policy.name: policy for policy in list_policies()}
    if str(spec) not in known:
        raise unknown("policy", str(spec), known)
    return known[str(spec)]
