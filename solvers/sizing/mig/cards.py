"""Idle cards as rows: each offers every profile at once, and further rules keep that legal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from instances.formats.schema import GpuModelSpec, GpuSpec
from instances.mig_layouts import Layout, idle_cards, maximal_layouts, relaid
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.gpus import gpu_models, partition_class
from instances.model.guests import Request
from instances.model.hardware import Hardware
from instances.model.host import Host
from instances.model.names import device_class
from solvers.model.compiler import Compiler
from solvers.model.fits import Fit
from solvers.model.modes import Choice, Mode, Option
from solvers.model.problem import Problem, build_problem
from solvers.model.rows import Limit, Row

WHOLE = ""  # Among the profiles, this stands for the card passed through whole.
_MOST_SLOT_SETS = 16  # Each is a row for every card. Leaving some out only weakens the bound.


@dataclass(frozen=True, eq=False)
class IdleCard:
    """A card that may be laid out anew."""

    name: str
    layouts: list[Layout]
    """Today's, and then each other one that is worth having."""
    rows: dict[str, Row]
    """The row that counts each profile's partitions."""
    slots: dict[int, dict[str, int]]
    """For a set of memory slots, as a bit mask: how many of them each profile must take."""


def with_every_profile(cloud: Cloud) -> tuple[Cloud, dict[int, list[IdleCard]]]:
    """The cloud with every profile on each idle card, and those cards by host position."""
    models, idle = _models_in_demand(cloud), idle_cards(cloud)
    layouts = {m: maximal_layouts(models[m]) for m in {c.model for cs in idle.values() for c in cs}}
    every = {model: dict(reduce(or_, map(Counter, found))) for model, found in layouts.items()}
    cloud = relaid(cloud, {h: {c.name: every[c.model] for c in idle[h]} for h in idle}, True)
    cards, known = {}, dict[Hardware, list[IdleCard]]()
    for name, specs in idle.items():
        hardware = cloud.hosts[cloud.host_index[name]].hardware
        if hardware not in known:
            known[hardware] = [_card(c, models[c.model], layouts[c.model], hardware) for c in specs]
        cards[cloud.host_index[name]] = known[hardware]
    return cloud, cards


def _models_in_demand(cloud: Cloud) -> dict[str, GpuModelSpec]:
    """The models, less the variants such as `+me` that no card has and no request gains from."""
    demands = {request.demand for request in cloud.requests}
    aliases = {alias for demand in demands for ask in demand.devices for alias in ask.aliases}
    named = {resource for demand in demands for resource in demand.resources}
    named |= {device_class(a.resource_class, None, None) for a in aliases if a.resource_class}
    cards = (card for hardware in {h.hardware for h in cloud.hosts} for card in hardware.cards)
    named |= {partition_class(profile) for card in cards for profile in card.partitions}
    takes_any = any(not (alias.resource_class or alias.product_id) for alias in aliases)

    def trimmed(model: GpuModelSpec) -> GpuModelSpec:
        plain: dict[object, str] = {}
        kept = {}
        for name, profile in model.profiles.items():
            first = plain.setdefault((profile.slots, profile.starts), name)
            leaner = Counter(model.profiles[first].engines) - Counter(profile.engines)
            if name == first or partition_class(name) in named or (takes_any and leaner):
                kept[name] = profile
        return model.model_copy(update={"profiles": kept})

    return {name: trimmed(model) for name, model in gpu_models(cloud.gpu_models).items()}


def _card(
    spec: GpuSpec, model: GpuModelSpec, maximal: list[Layout], hardware: Hardware
) -> IdleCard:
    today = spec.partitions or {WHOLE: 1}
    profiles = [name for name, profile in model.profiles.items() if profile.starts]
    if spec.attach == "mdev":
        place = 1 + [child.name for child in hardware.children].index(spec.name)
        rows = {p: Row(Limit.INVENTORY, place, partition_class(p)) for p in profiles}
    else:
        pools = [pool.name for pool in hardware.pools]
        rows = {p: Row(Limit.DEVICES, pools.index(f"{spec.name}/{p}")) for p in profiles}
        rows[WHOLE] = Row(Limit.DEVICES, pools.index(spec.name))
        maximal = [*maximal, {WHOLE: 1}]
    others = [layout for layout in maximal if layout != today]
    return IdleCard(spec.name, [today, *others], rows, dict(_slot_sets(model)))


def _slot_sets(model: GpuModelSpec) -> Iterator[tuple[int, dict[str, int]]]:
    """Profiles that can lie only within a set of slots cannot take more slots than it has."""
    reach = {
        name: reduce(or_, ((2**profile.slots - 1) << start for start in profile.starts))
        for name, profile in model.profiles.items()
        if profile.starts
    }
    for mask in sorted({*reach.values(), reduce(or_, reach.values())})[-_MOST_SLOT_SETS:]:
        within = {p: model.profiles[p].slots for p, own in reach.items() if own | mask == mask}
        yield mask, within | {WHOLE: mask.bit_count()}


def slot_problem(cloud: Cloud, cards: Mapping[int, list[IdleCard]]) -> Problem:
    """A relaxation: any packing under any legal layouts is a packing of this problem."""
    compiler = _SlotCompiler(cloud, cards)
    problem = build_problem(cloud, compiler)
    for row, number in compiler.registry.rows.items():
        if row.limit is Limit.DEVICES and isinstance(row.place, str):
            problem.free[:, number] = int(row.detail).bit_count()
    return problem


class _SlotCompiler(Compiler):
    """Also charges each partition to the memory slots of its card."""

    def __init__(self, cloud: Cloud, cards: Mapping[int, list[IdleCard]]) -> None:
        super().__init__(rules=cloud.rules)
        self._cards = {cloud.hosts[host].hardware: own for host, own in cards.items()}

    def fits(
        self, requests: Sequence[Request], hosts: Sequence[Host]
    ) -> Iterator[tuple[Fit | None, ...]]:
        """Like hosts may differ in which of their cards are idle, so none stands for another."""
        return (tuple(self.fit(request, host) for request in requests) for host in hosts)

    def modes(
        self, demand: Demand, host: Host, cells: bool = True, devices: bool = True
    ) -> tuple[Mode, ...]:
        modes, registry = super().modes(demand, host, cells, devices), self.registry
        slots_of = {
            registry.rows[row]: [
                (Row(Limit.DEVICES, f"card {index}", mask), taken[profile])
                for mask, taken in card.slots.items()
                if profile in taken
            ]
            for index, card in enumerate(self._cards.get(host.hardware, ()))
            for profile, row in card.rows.items()
            if row in registry.rows
        }

        def slotted(option: Option) -> Option:
            usage: Counter[Row] = Counter()
            for row, amount in option.way.usage:
                usage.update({slots: n * amount for slots, n in slots_of.get(row, ())})
            return option._replace(way=registry.join([option.way, registry.way([], usage)]))

        return tuple(
            mode._replace(
                choices=tuple(Choice(c.picks, tuple(map(slotted, c.options))) for c in mode.choices)
            )
            for mode in modes
        )
