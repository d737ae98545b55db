"""The class that Nova's scheduler loads. This is the only module that imports Nova."""

from __future__ import annotations

from functools import lru_cache, partial
from math import isfinite
from typing import Any, Iterator, Sequence

from nova.conf import CONF
from nova.scheduler import utils, weights
from nova.virt import hardware
from oslo_config import cfg
from oslo_log import log

from room_weigher.score import Guest, Host, Weights, score, worth, worth_after
from room_weigher.settings import (
    AGGREGATE_KEY,
    PCI_KEYS,
    SECTION,
    Cell,
    Devices,
    HostRoom,
    PciRequest,
    ProviderRequest,
    Settings,
    read_settings,
)

LOG = log.getLogger(__name__)

_SMALL_PAGE_KB = 4
_KEPT_STATES, _KEPT_SCORES = 2**12, 128  # Of hosts, and for each of those. They bound the memory.
_PCI_PROVIDER = "COMPUTE_MANAGED_PCI_DEVICE"

# A service logs every option as it starts, and stops at one that does not convert. So all of these
# are text. They are secret, since an indented password below one would become part of it.
_OPTIONS = [
    cfg.StrOpt("weight_multiplier", default="1.0", secret=True, help="As for Nova's weighers."),
    cfg.StrOpt("host", default="", secret=True, help="What a host's free room is worth."),
    cfg.MultiStrOpt("flavor", default=[], secret=True, help="A flavor to keep room for."),
    cfg.MultiStrOpt("device", default=[], secret=True, help="A kind of device."),
]
CONF.register_opts(_OPTIONS, group=SECTION)


class RoomWeigher(weights.BaseHostWeigher):  # type: ignore[misc]
    """Prefers the host, and its candidate, on which the guest spoils the least room for others."""

    def __init__(self) -> None:
        self._logged: set[str] = set()
        self._scorer: _Scorer | None = None
        try:
            self._multiplier, settings = _read_options()
        except ValueError as error:
            self._multiplier = 0.0
            LOG.error("RoomWeigher gives every host 0: %s", error)
        else:
            self._scorer = _Scorer(settings)
            LOG.info("RoomWeigher keeps room for %d of the cloud's flavors", len(settings.flavors))

    def weight_multiplier(self, host_state: Any) -> float:
        found = utils.get_weight_multiplier(host_state, AGGREGATE_KEY, self._multiplier)
        return float(found) if isfinite(found) else self._multiplier

    def weigh_objects(self, weighed_obj_list: Sequence[Any], request_spec: Any) -> list[float]:
        return self._weigh([weighed.obj for weighed in weighed_obj_list], request_spec)

    def _weigh_object(self, host_state: Any, request_spec: Any) -> float:
        return self._weigh([host_state], request_spec)[0]

    def _weigh(self, states: Sequence[Any], spec: Any) -> list[float]:
        """An exception would fail the boot, so none leaves this method."""
        scorer, zeros = self._scorer, [0.0] * len(states)
        if scorer is None:
            return zeros
        if scorer.reads_providers and not all(hasattr(s, "provider_summaries") for s in states):
            self._log_once(
                "RoomWeigher gives every host 0: its weights are a proposal, and need "
                "HostState.provider_summaries, which this Nova does not set"
            )
            return zeros
        try:
            guest = scorer.guest(spec)
        except Exception:
            self._log_once("RoomWeigher gives every host 0 for a request that it cannot read", True)
            return zeros
        scores = [self._score(scorer, state, guest) for state in states]
        least = min((value for value in scores if value is not None), default=0.0)
        return [least if value is None else value for value in scores]

    def _score(self, scorer: _Scorer, state: Any, guest: Guest) -> float | None:
        try:
            return scorer.weigh(state, guest, guest.chooses and self.weight_multiplier(state) != 0)
        except Exception:
            self._log_once("RoomWeigher gives its lowest score to a host that it cannot read", True)
            return None

    def _log_once(self, message: str, with_traceback: bool = False) -> None:
        if message not in self._logged:
            self._logged.add(message)
            LOG.error(message, exc_info=with_traceback)


def _read_options() -> tuple[float, Settings]:
    """The multiplier and the rest. Raises ValueError, which never quotes a value."""
    values, unreadable = {}, []
    for option in _OPTIONS:
        try:
            values[option.name] = CONF[SECTION][option.name]
        except Exception:  # A $reference leads nowhere, and would fail again when it is logged.
            CONF.set_override(option.name, option.default, SECTION)
            unreadable.append(option.name)
    if unreadable:
        raise ValueError(f"[{SECTION}] {unreadable[0]} has a $reference that leads nowhere")
    try:
        if not isfinite(multiplier := float(values["weight_multiplier"])):
            raise ValueError
    except (TypeError, ValueError):
        raise ValueError(f"[{SECTION}] weight_multiplier is not a number") from None
    flavors, devices = ([*filter(None, values[name] or ())] for name in ("flavor", "device"))
    packs = getattr(CONF.compute, "packing_host_numa_cells_allocation_strategy", True)
    return multiplier, read_settings(values["host"], flavors, devices, packs)


class _Scores:
    """The scores of one state of a host, each worked out when it is first needed."""

    def __init__(self, host: Host, free: Sequence[float], rates: Weights) -> None:
        self._host, self._free, self._rates = host, list(free), rates
        self._before = worth(host, self._free, rates)
        self._after: dict[tuple[Guest, int | None], float] = {}

    def change(self, guest: Guest) -> float:
        return self.after(guest, None) - self._before

    def after(self, guest: Guest, group: int | None) -> float:
        """The worth once the guest has drawn on this group of devices, or else on the best."""
        if (value := self._after.get((guest, group))) is None:
            if len(self._after) >= _KEPT_SCORES:
                self._after.clear()
            host, free, trial = self._host, self._free, self._free[:]
            if group is None:
                value, best = score(host, free, guest, self._rates, trial)
                self._after[guest, best] = value
            else:
                value = worth_after(host, free, guest, group, self._rates, trial)
            self._after[guest, group] = value
        return value


class _Scorer:
    """Gathers from Nova's objects the facts that the planner gathers from its replay."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.reads_providers = settings, settings.reads_providers
        self._scores = lru_cache(_KEPT_STATES)(partial(_Scores, rates=settings.weights))
        self._pci_kind = lru_cache(_KEPT_STATES)(
            lambda *facts: settings.pci_kind(dict(zip(PCI_KEYS, facts)))
        )

    def guest(self, spec: Any) -> Guest:
        topology, requests = _field(spec, "numa_topology"), _field(spec, "pci_requests")
        cells = topology.cells if topology else []
        pinned = sum(len(_field(cell, "pcpuset") or ()) for cell in cells)
        page = (_field(cells[0], "pagesize") or 0) if cells else 0
        return self._settings.guest(
            (spec.vcpus - pinned, pinned, spec.memory_mb),
            len(cells),
            page == hardware.MEMPAGES_LARGE or page > _SMALL_PAGE_KB,
            [_pci_request(request) for request in (requests.requests if requests else ())],
            _provider_requests(spec) if self.reads_providers else (),
            getattr(CONF.filter_scheduler, "pci_in_placement", False),
        )

    def weigh(self, state: Any, guest: Guest, orders_candidates: bool) -> float:
        devices = [*self._devices(state)]
        room = self._room(state, [entry for _, entry in devices])
        scores = self._scores(room.host, room.free)
        change: float = scores.change(guest)
        if orders_candidates and len(getattr(state, "allocation_candidates", ())) > 1:
            state.allocation_candidates = _best_first(state, guest, room, dict(devices), scores)
        return change

    def _room(self, state: Any, devices: Sequence[Devices]) -> HostRoom:
        cells, dedicated, pinnable = [], 0, 0
        for cell in state.numa_topology.cells if state.numa_topology else ():
            cpus = cell.pcpuset
            free, huge_kb = len(cpus - cell.pinned_cpus), 0
            for pages in cell.mempages:
                if pages.size_kb > _SMALL_PAGE_KB and pages.total:
                    huge_kb += pages.free_kb
            cells.append(Cell(cell.id, free, huge_kb // 1024, cell.avail_memory))
            dedicated, pinnable = dedicated + len(cpus), pinnable + free
        limit = state.vcpus_total * (state.cpu_allocation_ratio or 1)
        memory, ratio = state.total_usable_ram_mb, state.ram_allocation_ratio or 1
        # Nova counts pinned CPUs among the vCPUs in use, though not among those that the host has.
        vcpus = limit - state.vcpus_used + dedicated - pinnable
        return self._settings.room(
            (limit + dedicated, memory * ratio),
            (vcpus, state.free_ram_mb + memory * (ratio - 1), state.num_instances),
            {aggregate.name for aggregate in state.aggregates},
            cells,
            devices,
        )

    def _devices(self, state: Any) -> Iterator[tuple[tuple[str, str], Devices]]:
        """Each comes with its provider's UUID and its resource class, which a pool lacks."""
        for pool in state.pci_stats.pools if state.pci_stats else ():
            if (kind := self._pci_kind(*map(pool.get, PCI_KEYS))) is not None:
                devices = Devices(kind, pool.get("numa_node"), "", pool["count"])
                yield (pool.get("rp_uuid"), ""), devices
        for uuid, summary in state.provider_summaries.items() if self.reads_providers else ():
            traits = set(summary["traits"])
            if summary["parent_provider_uuid"] and _PCI_PROVIDER not in traits:
                for name, amounts in summary["resources"].items():
                    if (kind := self._settings.provider_kind(name, traits)) is not None:
                        free = amounts["capacity"] - amounts["used"]
                        yield (uuid, name), Devices(kind, None, uuid, free)


def _best_first(
    state: Any, guest: Guest, room: HostRoom, known: dict[tuple[str, str], Devices], scores: _Scores
) -> list[Any]:
    """The host's allocation candidates, of which Nova claims the first."""

    def rank(candidate: Any) -> tuple[bool, float, int]:
        held = [
            (u, name) for u, own in candidate["allocations"].items() for name in own["resources"]
        ]
        drawn = (known.get(key) or known.get((key[0], "")) for key in held)
        first, groups = room.drawn_on(guest, filter(None, drawn))
        # Nova also asks for VCPU in place of PCPU, and such a candidate must stay the last resort.
        is_fallback = guest.pinned > 0 and all(name != "PCPU" for _, name in held)
        return is_fallback, -scores.after(guest, first), groups

    return sorted(state.allocation_candidates, key=rank)


def _pci_request(request: Any) -> PciRequest:
    near = _field(request, "numa_policy") in ("required", "legacy", None)
    return PciRequest(request.count, request.spec, near)


def _provider_requests(spec: Any) -> list[ProviderRequest]:
    """The unnamed group, and then the named ones in the order of their suffixes."""
    groups = utils.ResourceRequest.from_request_spec(spec)._rg_by_id
    ordered = (groups[suffix] for suffix in sorted(groups, key=lambda suffix: suffix or ""))
    return [ProviderRequest(g.resources, g.required_traits, g.forbidden_traits) for g in ordered]


def _field(owner: Any, name: str) -> Any:
    """A field of one of Nova's objects, which raise an error for one that was never set."""
    return getattr(owner, name) if name in owner else None
