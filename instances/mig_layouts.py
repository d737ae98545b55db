"""The layouts that a card could have, and clouds whose idle cards have other layouts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from instances.errors import InputError
from instances.formats.result import Placement
from instances.formats.schema import AllocationSpec, GpuModelSpec, GpuSpec
from instances.model.cloud import Cloud, Host
from instances.model.gpus import gpu_models, has_engines_for
from instances.model.hardware import Hardware, card_pools, mdev_provider

Layout = Mapping[str, int]
"""A profile to a number of partitions. Empty passes the whole card through."""
Changes = Mapping[str, Mapping[str, Layout]]
"""By host and card."""

MOST_LAYOUTS = 20_000  # A user-defined GPU model could have too many to list.


def layout_words(layout: Layout) -> str:
    return " + ".join(f"{n} x {profile}" for profile, n in layout.items()) or "the whole card"


def maximal_layouts(model: GpuModelSpec) -> list[Layout]:
    """The legal layouts to which no partition can be added."""
    spans = [{(2**p.slots - 1) << start for start in p.starts} for p in model.profiles.values()]
    level, maximal, seen = {(0,) * len(spans): {0}}, list[Layout](), 0
    while level:
        larger: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        for counts, occupancies in level.items():
            grows = False
            for index, own in enumerate(spans):
                masks = {t | s for t in occupancies for s in own if not t & s}
                more = *counts[:index], counts[index] + 1, *counts[index + 1 :]
                if masks and has_engines_for(model, dict(zip(model.profiles, more, strict=True))):
                    larger[more] |= masks
                    grows = True
            if any(counts) and not grows:
                maximal.append({p: n for p, n in zip(model.profiles, counts, strict=True) if n})
            seen += 1 + len(occupancies) // 16
            if seen > MOST_LAYOUTS:
                cause = f"{model.name} has more layouts than the limit of {MOST_LAYOUTS:,}"
                raise InputError(cause, "gpu_models")
        level = larger
    return maximal


def idle_cards(cloud: Cloud) -> dict[str, list[GpuSpec]]:
    """By host in service: the cards that can be partitioned, and of which nothing holds a part."""
    held: defaultdict[str, set[str]] = defaultdict(set)
    holders: list[Placement | AllocationSpec] = [server.placement for server in cloud.servers]
    holders += cloud.allocations
    for holder in holders:
        held[holder.host] |= {name for name, count in holder.pci.items() if count}
        held[holder.host] |= {name for name, of in holder.providers.items() if any(of.values())}
    models = gpu_models(cloud.gpu_models)
    idle = {
        host.name: [
            card
            for card in host.hardware.cards
            if any(profile.starts for profile in models[card.model].profiles.values())
            and held[host.name].isdisjoint(_parts(card))
        ]
        for host in cloud.hosts
        if host.in_service
    }
    return {host: cards for host, cards in idle.items() if cards}


def _parts(card: GpuSpec) -> list[str]:
    return [card.name, *(f"{card.name}/{profile}" for profile in card.partitions)]


def relaid(cloud: Cloud, changes: Changes, whole_too: bool = False) -> Cloud:
    """With `whole_too`, a changed PCI card offers itself whole beside its partitions."""
    models = gpu_models(cloud.gpu_models)
    built: dict[object, Hardware] = {}

    def changed(host: Host) -> Host:
        layouts = changes[host.name]
        key = host.hardware, str(layouts)
        if key not in built:
            cards = [_laid_out(c, layouts.get(c.name, c.partitions)) for c in host.hardware.cards]
            both = [c for c in cards if whole_too and c.name in layouts and c.attach == "pci"]
            cards += [_laid_out(card, {}) for card in both]
            built[key] = _with_cards(host.hardware, cards, models)
        return replace(host, hardware=built[key])

    return replace(cloud, hosts=tuple(changed(h) if h.name in changes else h for h in cloud.hosts))


def _with_cards(
    hardware: Hardware, cards: list[GpuSpec], models: Mapping[str, GpuModelSpec]
) -> Hardware:
    """The layouts are not checked: a search gives a card every profile at once."""
    old = {part for card in hardware.cards if card.attach == "pci" for part in _parts(card)}
    mdev = {card.name for card in cards if card.attach == "mdev"}
    children = [child for child in hardware.children if child.name not in mdev]
    pools = [pool for pool in hardware.pools if pool.name not in old]
    for card in cards:
        if card.attach == "mdev":
            children.append(mdev_provider(card))
        else:
            pools += card_pools(card, models[card.model])
    return replace(hardware, children=tuple(children), pools=tuple(pools), cards=tuple(cards))


def _laid_out(card: GpuSpec, layout: Layout) -> GpuSpec:
    return card.model_copy(update={"partitions": dict(layout)})
