"""What Proxmox's HA manager knows of a guest. An import states it in image properties."""

import re

from instances.errors import InputError
from instances.model.cloud import Cloud, Request, Server

HA_STATE = "proxmox:ha-state"
"""The state of a guest that HA manages."""
AUTO_REBALANCE = "proxmox:auto-rebalance"
"""It is 0 for a guest that the rebalancer must not move."""
APART = "proxmox:apart"
"""A number for each negative rule that the guest's one server group cannot express."""
OVERLAPPING_RULES = "a guest in several resource-affinity rules"
"""The name of the caveat for whatever does not apply `APART`."""

# HA leaves a guest in one of these states where it is, or recovers it without starting it.
_NOT_RESTARTED = "stopped", "request_stop", "disabled", "error"
_STOPPED = "stopped", "shutoff"


def pve_version(release: str) -> tuple[int, int]:
    """The major and minor version of Proxmox VE. A major version alone stands for its last."""
    found = re.fullmatch(r"([1-9][0-9]?)(?:\.([0-9]{1,2})(?:[.-][0-9]+)*)?", release)
    if not found:
        raise InputError(f"{release[:60]!r} is no version of Proxmox VE, such as 8.4")
    return int(found[1]), int(found[2] or 99)


def is_pve_release(release: object) -> bool:
    """Whether this is a version of Proxmox VE. Nova's numbers and OpenStack's years are higher."""
    return isinstance(release, str) and bool(re.fullmatch(r"1?[0-9]([.-][0-9]+)*", release))


def ha_state(guest: Request | Server) -> str | None:
    return guest.demand.image_properties.get(HA_STATE)


def is_running(server: Server) -> bool:
    return (server.status or "").lower() not in _STOPPED


def is_restarted(guest: Request | Server) -> bool:
    """Whether HA starts the guest on another node when its own is lost."""
    return ha_state(guest) not in (None, *_NOT_RESTARTED)


def is_cluster(cloud: Cloud) -> bool:
    """Whether the cloud is an imported Proxmox cluster, in which HA manages only marked guests."""
    if (cloud.policy or "").startswith("proxmox"):
        return True
    return any(ha_state(s) or (s.id or "").startswith(("vm:", "ct:")) for s in cloud.servers)


def apart_rules(guest: Request | Server) -> frozenset[str]:
    return frozenset(guest.demand.image_properties.get(APART, "").replace(",", " ").split())


def are_kept_apart(guest: Request | Server, other: Request | Server) -> bool:
    """Whether they share a number of `APART`. The members of an affinity group share all theirs."""
    together = guest.group and guest.group is other.group and guest.group.must_be_together
    return not together and not apart_rules(guest).isdisjoint(apart_rules(other))
