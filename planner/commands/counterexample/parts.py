"""An instance taken apart, and the tidy instance that any selection of its parts makes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from instances.formats.schema import GuestSpec, HostSpec, Instance, ServerSpec
from instances.model.cloud import Cloud, Server
from instances.model.names import copy_names
from instances.resolve import host_sets, hosts_named

KINDS = "host", "request", "server", "allocation", "aggregate"

Spec = TypeVar("Spec", bound=HostSpec | GuestSpec)


class Part(NamedTuple):
    kind: str
    name: str


Selection = frozenset[Part]


class Parts:
    def __init__(self, cloud: Cloud) -> None:
        whole = self._whole = cloud.instance
        self._sets = host_sets(whole)
        self._hosts, self._requests = dict(_copies(whole.hosts)), dict(_copies(whole.requests))
        specs = dict(_copies(whole.servers))
        self._servers = {s.name: _seated(specs[s.name], s) for s in cloud.servers}
        self._allocations = {str(index): held for index, held in enumerate(whole.allocations)}
        self._host_of = {Part("server", n): s.host for n, s in self._servers.items()}
        self._host_of |= {Part("allocation", n): a.host for n, a in self._allocations.items()}
        aggregates = [aggregate.name for aggregate in whole.aggregates]
        names: list[Iterable[str]] = [self._hosts, self._requests, self._servers]
        names += [self._allocations, aggregates]
        listed = (Part(kind, n) for kind, some in zip(KINDS, names, strict=True) for n in some)
        self._position = {part: index for index, part in enumerate(listed)}
        self.everything = frozenset(self._position)

    def of_kind(self, selection: Selection, kind: str) -> list[Part]:
        """In file order."""
        return sorted((p for p in selection if p.kind == kind), key=self._position.__getitem__)

    def without(self, selection: Selection, dropped: Iterable[Part]) -> Selection:
        """What runs on a host goes with it."""
        left, homes = selection.difference(dropped), self._host_of
        return frozenset(p for p in left if p not in homes or Part("host", homes[p]) in left)

    def only(self, hosts: Iterable[str], requests: Iterable[str]) -> Selection:
        kept = {Part("host", name) for name in hosts} | {Part("request", n) for n in requests}
        others = (p for p in self.everything - kept if p.kind in ("host", "request"))
        return self.without(self.everything, others)

    def instance(self, selection: Selection) -> Instance:
        whole = self._whole
        names = {kind: [part.name for part in self.of_kind(selection, kind)] for kind in KINDS}
        hosts = tuple(_single(self._hosts[n], n) for n in names["host"])
        requests = tuple(_single(self._requests[n], n) for n in names["request"])
        servers = tuple(self._servers[n] for n in names["server"])
        guests: tuple[GuestSpec, ...] = (*servers, *requests)
        flavor_names, groups = {g.flavor for g in guests}, {g.group for g in guests}
        flavors = tuple(flavor for flavor in whole.flavors if flavor.name in flavor_names)
        aliases = {
            entry.partition(":")[0].strip()
            for flavor in flavors
            for entry in flavor.extra_specs.get("pci_passthrough:alias", "").split(",")
        }
        models = {card.model for host in hosts for card in host.gpus}
        present = set(names["host"])

        def members(listed: Sequence[str]) -> dict[str, tuple[str, ...]]:
            return {"hosts": tuple(n for n in hosts_named(listed, self._sets, "") if n in present)}

        shared = (pool.model_copy(update=members(pool.hosts)) for pool in whole.shared_providers)
        held = [self._allocations[n] for n in names["allocation"]]
        return Instance(
            name="counterexample",
            notes=whole.notes,
            hosts=hosts,
            shared_providers=tuple(pool for pool in shared if pool.hosts),
            gpu_models=tuple(model for model in whole.gpu_models if model.name in models),
            aggregates=tuple(
                aggregate.model_copy(update=members(aggregate.hosts))
                for aggregate in whole.aggregates
                if Part("aggregate", aggregate.name) in selection
            ),
            pci_aliases=tuple(alias for alias in whole.pci_aliases if alias.name in aliases),
            flavors=flavors,
            server_groups=tuple(group for group in whole.server_groups if group.name in groups),
            servers=servers,
            allocations=tuple(held),
            requests=requests,
        )


def _copies(specs: Iterable[Spec]) -> Iterator[tuple[str, Spec]]:
    return ((name, spec) for spec in specs for name in copy_names(spec.name, spec.count))


def _single(spec: Spec, name: str) -> Spec:
    return spec.model_copy(update={"name": name, "count": None})  # type: ignore[return-value]


def _seated(spec: ServerSpec, server: Server) -> ServerSpec:
    """With its seat stated, or dropping one server would move those whose seats were assumed."""
    seat, topology = server.placement, server.demand.topology
    stated = {"cells": seat.cells, "pci": seat.pci, "providers": seat.providers}
    if topology and isinstance(topology.page_size, str):
        stated["page_sizes_kb"] = seat.page_sizes_kb
    return _single(spec, server.name).model_copy(update={k: v for k, v in stated.items() if v})
