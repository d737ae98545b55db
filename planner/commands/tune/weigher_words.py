"""Says in an operator's words what the weights of `RoomWeigher` keep room for."""

from collections.abc import Iterator, Sequence

from instances.model.units import GPU_SHARE, size
from planner.report.words import counted
from room_weigher.score import Guest
from room_weigher.settings import Kind, Settings
from solvers import NovaPolicy

_NAMED = 3  # A sentence names this many flavors or kinds of device.
_NOTICEABLE = 0.05  # A smaller weight is within the noise of the fit.


def kept_room_words(policy: NovaPolicy) -> list[str]:
    """Whole sentences, the most telling first. There are none if the policy lacks the weigher."""
    if not (settings := policy.nova_config.room_settings):
        return []
    found = [*_flavors(settings), *_beside_devices(settings)]
    if settings.weights.of_host.empty > _NOTICEABLE:
        found.append("It counts an empty host as worth keeping empty.")
    return found


def _flavors(settings: Settings) -> Iterator[str]:
    """Flavors rank by what a host loses with its last place for one."""
    weights, worths = settings.weights, dict[str, float]()
    for flavor, guest, rates in zip(
        settings.flavors, weights.flavors, weights.of_flavors, strict=True
    ):
        kinds = [n for n in range(len(settings.kinds)) if guest.kinds >> n & 1]
        devices = guest.devices * guest.units / weights.of_kinds[kinds[0]].units if kinds else 0
        needs = _needs(guest, [settings.kinds[n] for n in kinds], devices)
        worths[f"{flavor.name} ({needs})"] = rates.first + rates.each + rates.usable * devices
    ranked = sorted(worths, key=lambda name: -worths[name])
    if kept := [name for name in ranked if worths[name] > 0]:
        rest = len(kept) - _NAMED
        others = f" It keeps less for {counted(rest, 'other flavor')}." if rest > 0 else ""
        yield f"It keeps room above all for {_listed(kept[:_NAMED])}.{others}"
    if spent := [name for name in reversed(ranked) if worths[name] < -_NOTICEABLE]:
        yield f"It first uses up the room for {_listed(spent[:_NAMED])}."


def _needs(guest: Guest, kinds: Sequence[Kind], devices: float) -> str:
    parts = [counted(int(guest.vcpus), "vCPU")] if guest.vcpus else []
    parts += [counted(int(guest.pinned), "pinned CPU")] if guest.pinned else []
    parts.append(size(guest.memory) + " of huge pages" * guest.huge_pages)
    if guest.cells:
        parts[-1] += f" on {counted(guest.cells, 'NUMA cell')}"
    if kinds:
        names = list(dict.fromkeys(map(_name, kinds)))
        parts.append(f"{devices:g} x {' or '.join(names[:_NAMED])}")
    return ", ".join(parts)


def _beside_devices(settings: Settings) -> Iterator[str]:
    weights, needs = settings.weights, dict[str, str]()
    keeps_cpus, keeps_memory = (
        sum(curve) < -_NOTICEABLE for curve in (weights.short_of_cpus, weights.short_of_memory)
    )
    pairs = zip(settings.kinds, weights.of_kinds, strict=True)
    for kind, usual in sorted(pairs, key=lambda pair: -pair[1].cpus):
        amounts = [counted(max(round(usual.cpus), 1), "CPU")] if keeps_cpus and usual.cpus else []
        amounts += [size(usual.memory)] if keeps_memory and usual.memory else []
        if amounts:
            needs.setdefault(_name(kind), f"about {' and '.join(amounts)} for each {_name(kind)}")
    if needs:
        listed = "; ".join([*needs.values()][:_NAMED])
        yield f"Beside free devices it keeps what their guests need: {listed}."


def _name(kind: Kind) -> str:
    if network := kind.pci.get("physical_network"):
        return f"port on {network}"
    if kind.resource_class == GPU_SHARE:
        return "GPU"
    return f"PCI device {kind.name}" if kind.pci else kind.name


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
