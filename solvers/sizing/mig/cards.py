"""Idle cards as rows: each offers every profile at once, and further rules keep that legal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from instances import Cloud, Demand, Hardware, Host, Request
from instances.formats.schema import GpuModelSpec, GpuSpec
from instances.mig_layouts import Layout, idle_cards, maximal_layouts, relaid
from instances.model.gpus import gpu_models, partition_class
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
    models = gpu_models(cloud.gpu_models)
    idle = {
        h: c for h, c in idle_cards(cloud).items() if cloud.hosts[cloud.host_index[h]].in_service
    }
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
