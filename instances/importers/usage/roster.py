"""The running servers of an instance, and which of them a series is about."""

import re
from collections import defaultdict
from collections.abc import Iterator
from unicodedata import normalize

import numpy as np

from instances.errors import InputError, unknown
from instances.formats.schema import Instance, ServerSpec
from instances.model.names import copy_names, some_of

_PROXMOX_ID = re.compile(r"(vm|ct):([0-9]+)")
_PROXMOX_TYPES = {"vm": "qemu", "ct": "lxc"}


class Roster:
    """Servers are numbered in file order, with each copy of a `count` on its own."""

    def __init__(self, instance: Instance) -> None:
        self.names: list[str] = []
        self.unmatched: dict[str, None] = {}
        """The names of the series that were about no server."""
        self._without_id: dict[str, int] = {}
        self._known: defaultdict[str, set[int]] = defaultdict(set)
        self._stopped = {guest.name.rpartition("@")[0] for guest in instance.stopped_guests}
        flavors, sizes = {flavor.name: flavor for flavor in instance.flavors}, []
        for index, spec in enumerate(instance.servers):
            if not (flavor := flavors.get(spec.flavor)):
                raise unknown("flavor", spec.flavor, flavors, f"servers[{index}].flavor")
            is_unlimited = flavor.extra_specs.get("resources:VCPU") == "0"
            for name in copy_names(spec.name, spec.count):
                for key in (name, *_other_names(spec)):
                    self._known[normalize("NFKC", key)].add(len(self.names))
                if not spec.id:
                    self._without_id[name] = len(self.names)
                self.names.append(name)
                sizes.append((flavor.vcpus, flavor.ram, np.inf if is_unlimited else flavor.vcpus))
        vcpus, ram, self.most_cpus = np.array(sizes, dtype=float).reshape(-1, 3).T
        self.sizes = {"cpu": vcpus, "memory": ram}

    def find(self, key: str, name: str = "") -> int | None:
        """The server with this name or id.

        A series that has an id may also give a `name`. That finds only a server without an id,
        since a deleted server may have had the name of one that runs today.
        """
        key = normalize("NFKC", key)
        found = self._known.get(key) or self._known.get(key.lower(), set())
        if len(found) > 1 or (found and key and key in self._stopped):
            named = some_of(self.names[server] for server in sorted(found))
            named += " and a stopped guest" * (len(found) == 1)
            raise InputError(f"{key!r} is ambiguous, since it fits {named}; give the server's id")
        server = min(found) if found else self._without_id.get(name)
        if server is None:
            self.unmatched[f"{name} ({key})" if name else key] = None
        return server


def _other_names(spec: ServerSpec) -> Iterator[str]:
    """Its id, and the name that it had before an import made that unique."""
    yield spec.name
    if not spec.id:
        return
    yield from (spec.id, spec.id.lower(), spec.name.removesuffix(f"-{spec.id[:8]}"))
    if guest := _PROXMOX_ID.fullmatch(spec.id):
        yield from (guest[2], f"{_PROXMOX_TYPES[guest[1]]}/{guest[2]}")
        yield spec.name.removesuffix(f"@{spec.id}")
