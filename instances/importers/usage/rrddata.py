"""Use from the `rrddata` of Proxmox's VMs and containers, as `pvesh` saves it."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, RootModel

from instances.errors import InputError
from instances.formats.fields import Numeric, validated
from instances.importers.usage.roster import Roster
from instances.importers.usage.spool import Use, Values
from instances.importers.usage.times import LAST_TIME, spacing_of

_VMID = re.compile(r"(?:(?:rrd(?:data)?|vm|ct|qemu|lxc)[-_.:]?)*([1-9][0-9]{2,8})(?:[-_.].*)?")
_Figure = Annotated[float, Field(ge=0, le=2**60), Numeric] | None


class _Row(BaseModel):
    """The means over the interval that ends at `time`. A guest that did not run has no `cpu`."""

    time: Annotated[int, Field(ge=0, le=LAST_TIME), Numeric]
    cpu: _Figure = None
    """A share of `maxcpu`."""
    maxcpu: _Figure = None
    mem: _Figure = None
    """In bytes. It is the guest's own figure if it has a balloon driver."""
    memhost: _Figure = None
    """What a VM takes of its node, since Proxmox VE 9."""
    loadavg: _Figure = None


class RrdFiles:
    """A guest may have a file for each time frame. Where they overlap, the finest counts."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._frames: defaultdict[int, list[tuple[int, Values]]] = defaultdict(list)

    def add(self, document: list[Any], path: Path) -> None:
        rows = validated(RootModel[list[_Row]], document).root
        if any(row.loadavg is not None for row in rows):
            raise InputError("this is the rrddata of a node; save that of each guest")
        # The reply does not say which guest it is about.
        named = _VMID.fullmatch(path.stem)
        if not named and path.stem in ("rrddata", "hour", "day", "week", "month", "year"):
            named = _VMID.fullmatch(path.parent.name)
        if (server := self._roster.find(named[1] if named else path.stem)) is None or not rows:
            return
        spacing = spacing_of(np.unique([row.time for row in rows]))
        table = np.array(
            [
                (row.time - spacing, self._cpus(row, server), row.memhost or row.mem)
                for row in rows
                if row.cpu is not None and row.time >= spacing
            ],
            dtype=np.float64,
        )
        if len(table):
            self._frames[server].append((spacing, table))

    def _cpus(self, row: _Row, server: int) -> float:
        return float((row.cpu or 0) * (row.maxcpu or self._roster.sizes["cpu"][server]))

    def store(self, use: Use) -> None:
        for server, frames in self._frames.items():
            covered = np.empty(0)
            for spacing, table in sorted(frames, key=lambda frame: frame[0]):
                begins = table[:, 0]
                is_new = covered.searchsorted(begins) == covered.searchsorted(begins + spacing)
                times, cpus, memory = table[is_new].T
                use.add((server, "cpu"), times.astype(np.int64), cpus)
                use.add((server, "memory"), times.astype(np.int64), memory / 2**20)
                covered = np.union1d(covered, times)
