"""What Proxmox's HA manager knows of a guest. An import states it in image properties."""

import re
from typing import NamedTuple

from instances.errors import InputError
from instances.model.cloud import Cloud, Request, Server

HA_STATE = "proxmox:ha-state"
"""The state of a guest that HA manages."""
AUTO_REBALANCE = "proxmox:auto-rebalance"
"""It is 0 for a guest that the rebalancer must not move."""
FAILBACK = "proxmox:failback"
"""It is 0 for a guest that HA does not move back to a node of higher priority."""
APART = "proxmox:apart"
"""A number for each negative rule that the guest's one server group cannot express."""
CRS_SCOPE = "proxmox:"
"""The prefix of the `crs` keys in the metadata of the aggregate `crs`."""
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


def fails_back(guest: Request | Server) -> bool:
    """Whether HA keeps the guest on the online nodes that its rule ranks highest."""
    ruled = guest.demand.flavor.node_affinity and is_restarted(guest)
    return bool(ruled) and guest.demand.image_properties.get(FAILBACK) != "0"


def is_cluster(cloud: Cloud) -> bool:
    """Whether the cloud is an imported Proxmox cluster, in which HA manages only marked guests."""
    if (cloud.policy or "").startswith("proxmox"):
        return True
    return any(ha_state(s) or (s.id or "").startswith(("vm:", "ct:")) for s in cloud.servers)


def crs_settings(cloud: Cloud) -> dict[str, str]:
    """The cluster's `crs` setting. It is empty if the import had none."""
    written = (a.metadata for a in cloud.aggregates if a.name == "crs")
    return {key.removeprefix(CRS_SCOPE): text for m in written for key, text in m.items()}


def is_dynamic(cloud: Cloud) -> bool:
    """Whether the cluster's scheduler scores measured load, as its `crs` or its policy says."""
    recorded = (cloud.policy or "").startswith("proxmox-dynamic")
    return recorded or crs_settings(cloud).get("ha") == "dynamic"


class Quorum(NamedTuple):
    """The votes of a cluster. A node has one, and a QDevice one or, for an odd number, n - 1."""

    nodes_up: int
    device_votes: int
    total: int

    @classmethod
    def of(cls, cloud: Cloud) -> "Quorum":
        nodes = len(cloud.hosts)
        extra = (nodes - 1 if nodes % 2 else 1) if cloud.file_remainder.qdevice else 0
        return cls(sum(host.up for host in cloud.hosts), extra, nodes + extra)

    @property
    def needed(self) -> int:
        return self.total // 2 + 1

    @property
    def spare_nodes(self) -> int:
        """How many more nodes may be off. It is negative if there is no quorum now."""
        return self.nodes_up - max(1, self.needed - self.device_votes)

    def lack(self, more_off: int) -> str | None:
        """The votes in words, if there is no quorum once `more_off` further nodes are off."""
        if more_off <= self.spare_nodes:
            return None
        left = self.nodes_up - more_off
        hint = "" if self.device_votes or not left else "; give --qdevice if the cluster has one"
        votes = left and left + self.device_votes
        return f"no quorum ({votes} of {self.total} votes, and it takes {self.needed}{hint})"


def apart_rules(guest: Request | Server) -> frozenset[str]:
    return frozenset(guest.demand.image_properties.get(APART, "").replace(",", " ").split())


def are_kept_apart(guest: Request | Server, other: Request | Server) -> bool:
    """Whether they share a number of `APART`. The members of an affinity group share all theirs."""
    together = guest.group and guest.group is other.group and guest.group.must_be_together
    return not together and not apart_rules(guest).isdisjoint(apart_rules(other))
