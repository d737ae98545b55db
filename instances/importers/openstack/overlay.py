"""What an operator knows and no source records, such as GPU layouts, shared disks and costs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from instances.errors import InputError, located, unknown
from instances.formats.documents import read_document
from instances.formats.fields import Amount, Name, Record, Text, Worth, validated
from instances.formats.files import FilePath
from instances.formats.schema import (
    GpuModelSpec,
    GpuSpec,
    HostSpec,
    Instance,
    ProviderSpec,
    RestrictionSpec,
    ServerSpec,
    Traits,
)
from instances.importers.notes import note_on, settled
from instances.importers.openstack.hints import CARD_LIMIT, SAME_DISK
from instances.importers.openstack.shared_capacity import with_card_limits, with_disk_pool
from instances.model import gpus
from instances.model.hardware import is_gpu_class
from instances.model.names import device_class, some_of
from instances.resolve import as_it_runs, resolve


class HostOverlay(Record):
    """What the operator says of the hosts that a pattern names."""

    name: Name
    """A host or its hypervisor hostname, with * and ? as in a shell."""
    cost: Worth | None = None
    gpus: tuple[GpuSpec, ...] | None = None
    vgpus_per_card: Amount | None = None
    """How many vGPUs a card makes, where each of its virtual functions reports one."""
    local_disk: bool = False
    """Whether its disk is known to be its own, so that the hint at a shared pool goes."""
    database_cell: Name | None = None
    traits: Traits = ()
    """Traits that it lacks in Placement, such as those of its CPU."""

    def matches(self, host: HostSpec) -> bool:
        return _matches(self.name, host.name, host.hypervisor_hostname)


class ServerOverlay(Record):
    """What keeps some servers from moving, such as a share or a disk on LVM."""

    name: Name = "*"
    """A pattern for the servers' names or ids."""
    host: Name = "*"
    project: Name = "*"
    restrictions: tuple[RestrictionSpec, ...]
    """The hosts in `except_to` may be patterns too."""

    def matches(self, server: ServerSpec) -> bool:
        where = _matches(self.host, server.host) and _matches(self.project, server.project)
        return where and _matches(self.name, server.name, server.id)


def _matches(pattern: str, *names: str | None) -> bool:
    return any(fnmatchcase(name.lower(), pattern.strip().lower()) for name in names if name)


class DiskPool(Record):
    """Storage that several hosts each report as their own."""

    name: Name
    hosts: Annotated[tuple[Name, ...], Field(min_length=1)]
    """Patterns, as for the name of a host."""


class Overlay(Record):
    """The file that `--overlay` names."""

    description: Text | None = None
    cost_unit: Name | None = None
    """What the costs count, as it reads after a number: "EUR a year", say."""
    gpu_models: tuple[GpuModelSpec, ...] = ()
    shared_disks: tuple[DiskPool, ...] = ()
    hosts: tuple[HostOverlay, ...] = ()
    """A later entry wins over an earlier one."""
    servers: tuple[ServerOverlay, ...] = ()


def read_overlay(path: FilePath) -> Overlay:
    with located(file=path):
        return validated(Overlay, read_document(path))


def apply_overlay(instance: Instance, overlay: Overlay) -> Instance:
    hosts = {host.name: host for host in instance.hosts}
    layouts: dict[str, tuple[int, tuple[GpuSpec, ...]]] = {}
    for index, entry in enumerate(overlay.hosts):
        matching = list(filter(entry.matches, hosts.values()))
        if not matching:
            raise unknown("host", entry.name, hosts, f"hosts[{index}].name")
        for host in matching:
            stated = entry.model_dump(include={"cost", "database_cell"}, exclude_none=True)
            traits = tuple(dict.fromkeys((*host.traits, *entry.traits)))
            hosts[host.name] = host.model_copy(update=stated | {"traits": traits})
            if entry.gpus is not None:
                layouts[host.name] = index, entry.gpus
    models, added = gpus.gpu_models(overlay.gpu_models), []
    for name, (index, cards) in layouts.items():
        layout = _HostCards(hosts[name], models)
        for number, card in enumerate(cards):
            with located(f"hosts[{index}].gpus[{number}]"):
                layout.add(gpus.checked_card(card, models))
        hosts[name] = layout.host()
        added += [name] * layout.has_new_cards
    note = "the overlay adds GPUs that the cloud does not report, all of them free, to"
    notes = (*instance.notes, *note_on(note, added))
    fields = {"hosts": tuple(hosts.values()), "gpu_models": overlay.gpu_models, "notes": notes}
    unit = {"cost_unit": overlay.cost_unit or instance.cost_unit}
    merged = _with_shared_capacity(instance.model_copy(update=fields | unit), overlay)
    merged = _with_restrictions(merged, overlay)
    as_it_runs(resolve(merged))
    return merged


def _hosts_matching(instance: Instance, patterns: Iterable[str], place: str) -> list[str]:
    names: dict[str, None] = {}
    for pattern in patterns:
        if not (found := list(filter(HostOverlay(name=pattern).matches, instance.hosts))):
            raise unknown("host", pattern, (host.name for host in instance.hosts), place)
        names |= dict.fromkeys(host.name for host in found)
    return list(names)


def _with_restrictions(instance: Instance, overlay: Overlay) -> Instance:
    servers = list(instance.servers)
    for index, entry in enumerate(overlay.servers):
        place, added = f"servers[{index}]", []
        for restriction in entry.restrictions:
            hosts = _hosts_matching(instance, restriction.except_to, f"{place}.restrictions")
            added.append(restriction.model_copy(update={"except_to": tuple(hosts)}))
        if not (matching := [n for n, server in enumerate(servers) if entry.matches(server)]):
            raise InputError("no server matches this entry", place)
        for n in matching:
            restrictions = (*servers[n].restrictions, *added)
            servers[n] = servers[n].model_copy(update={"restrictions": restrictions})
    return instance.model_copy(update={"servers": tuple(servers)})


def _with_shared_capacity(instance: Instance, overlay: Overlay) -> Instance:
    described = [(e, h.name) for e in overlay.hosts for h in instance.hosts if e.matches(h)]
    limits = {host: e.vgpus_per_card for e, host in described if e.vgpus_per_card is not None}
    known = {host for entry, host in described if entry.local_disk}
    for index, pool in enumerate(overlay.shared_disks):
        with located(f"shared_disks[{index}]"):
            members = set(_hosts_matching(instance, pool.hosts, "hosts"))
            instance = with_disk_pool(instance, pool.name, members)
        known |= members
    return settled(
        settled(with_card_limits(instance, limits), CARD_LIMIT, limits), SAME_DISK, known
    )


class _HostCards:
    """A card that the cloud reports is described by the overlay, and never added again."""

    def __init__(self, host: HostSpec, models: Mapping[str, GpuModelSpec]) -> None:
        self.has_new_cards = False
        self._host, self._models = host, models
        self._providers = {provider.name: provider for provider in host.providers}
        self._pools = {pool.name: pool for pool in host.pci}
        self._cards: list[GpuSpec] = []
        self._described: Counter[tuple[str, str]] = Counter()

    def host(self) -> HostSpec:
        providers, pools = tuple(self._providers.values()), tuple(self._pools.values())
        fields = {"providers": providers, "pci": pools, "gpus": tuple(self._cards)}
        return self._host.model_copy(update=fields)

    def add(self, card: GpuSpec) -> None:
        model = self._models[card.model]
        wanted = {gpus.partition_class(profile): n for profile, n in card.partitions.items()}
        wanted = wanted or {gpus.whole_card_class(model.name): 1}
        if card.attach == "mdev" and self._replaces_provider(card, wanted):
            return
        found = {r: self._describe(card, model, r, count) for r, count in wanted.items()}
        if found == wanted:
            return
        if any(found.values()) or self._undescribed(card):
            layout = ", ".join(f"{count} {resource}" for resource, count in wanted.items())
            reported = some_of(self._undescribed(card)) or "fewer"
            raise InputError(f"the card gives {layout}, but {self._host.name} reports {reported}")
        self._cards.append(card)
        self.has_new_cards = True

    def _replaces_provider(self, card: GpuSpec, wanted: Mapping[str, int]) -> bool:
        """A plain provider with just these partitions turns into the card, under its own name."""
        plain = ProviderSpec.model_validate({"name": card.name, "inventories": wanted})
        parents = {provider.parent for provider in self._providers.values()}
        for name in sorted(self._providers, key=lambda name: name != card.name):
            untouched = name not in parents and not any(self._described[name, r] for r in wanted)
            if untouched and self._providers[name] == plain.model_copy(update={"name": name}):
                del self._providers[name]
                self._cards.append(card.model_copy(update={"name": name}))
                return True
        return False

    def _describe(self, card: GpuSpec, model: GpuModelSpec, resource: str, count: int) -> int:
        """How many of these the host reports. A pool that has no cell gets the card's."""
        left = count
        of_model = model.product_id, *model.other_product_ids
        products = (card.product_id,) if card.product_id else of_model
        for name, offered, total in sorted(self._reported(card), key=lambda s: s[0] != card.name):
            pool = self._pools.get(name) if card.attach == "pci" else None
            same = pool and pool.vendor_id == model.vendor_id and pool.product_id in products
            whole = pool and same and pool.device_type != "type-VF" and not card.partitions
            near = not pool or card.cell is None or pool.cell in (None, card.cell)
            taken = min(left, total - self._described[name, offered])
            if (offered == resource or whole) and near and taken:
                self._described[name, offered] += taken
                left -= taken
                if pool and pool.cell is None:
                    self._pools[name] = pool.model_copy(update={"cell": card.cell})
        return count - left

    def _reported(self, card: GpuSpec) -> list[tuple[str, str, int]]:
        if card.attach == "pci":
            return [
                (name, device_class(p.resource_class, p.vendor_id, p.product_id), p.count)
                for name, p in self._pools.items()
            ]
        providers = self._providers.items()
        return [(name, r, i.total) for name, p in providers for r, i in p.inventories.items()]

    def _undescribed(self, card: GpuSpec) -> list[str]:
        vendor = f"CUSTOM_PCI_{self._models[card.model].vendor_id.upper()}_"
        return [
            f"{left} {resource} on {name}"
            for name, resource, total in self._reported(card)
            if (left := total - self._described[name, resource])
            and (is_gpu_class(resource) or resource.startswith(vendor))
        ]
