"""A fleet's usage carried over to changed hosts, without seating every server again."""

from collections import Counter, defaultdict
from copy import copy
from dataclasses import replace

import numpy as np

from instances.model.cloud import Cloud
from solvers.greedy.nova.fleet import Fleet
from solvers.greedy.nova.state import HostState, Layout, PciTracking

_USAGE_COLUMNS = (
    "free_ram_mb",
    "free_disk_mb",
    "vcpus_used",
    "free_devices",
    "failed_builds",
    "guests",
    "reports",
)


def forked(fleet: Fleet, cloud: Cloud, tracking: PciTracking) -> Fleet:
    """`cloud` has the fleet's hosts first. They may differ in all but totals, cells and devices."""
    changed = [
        index
        for index, host in enumerate(cloud.hosts)
        if index >= len(fleet.hosts) or host.hardware is not fleet.hosts[index].hardware
    ]
    blank = Fleet(replace(cloud.emptied(), hosts=tuple(cloud.hosts[n] for n in changed)), tracking)
    fork, added = copy(fleet), len(cloud.hosts) - len(fleet.hosts)
    edited = len(changed) - added
    fork.hosts, fork.states = cloud.hosts, fleet.states + blank.states[edited:]
    for index, empty in zip(changed[:edited], blank.states, strict=False):
        fork.states[index] = _on_layout(fleet.states[index], empty.layout)
    for name in (*_USAGE_COLUMNS, "vcpu_limit", "changed_at"):
        setattr(fork, name, np.concatenate((getattr(fleet, name), getattr(blank, name)[edited:])))
    fork.vcpu_limit[changed] = blank.vcpu_limit
    fork.layouts = tuple(dict.fromkeys(state.layout for state in fork.states))
    fork.shared_free = fleet.shared_free.copy()
    members = {cloud.groups[group.name]: hosts.copy() for group, hosts in fleet.members.items()}
    images = {entry: hosts.copy() for entry, hosts in fleet.image_properties.items()}
    fork.members, fork.image_properties = (
        defaultdict(Counter, members),
        defaultdict(Counter, images),
    )
    return fork


def _on_layout(state: HostState, layout: Layout) -> HostState:
    slots = zip(state.free, state.layout.empty.free, layout.empty.free, strict=True)
    return state._replace(layout=layout, free=tuple(free - was + now for free, was, now in slots))
