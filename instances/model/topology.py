"""The NUMA topology that a flavor and an image ask for, by Nova's rules."""

import re
from dataclasses import dataclass
from typing import Literal, cast

from instances.errors import InputError
from instances.formats import limits
from instances.formats.schema import FlavorSpec
from instances.model.extra_specs import Specs, conflict, is_true, one_of, whole_number
from instances.model.names import HYPERTHREADING
from instances.model.pages import SMALL_PAGE_KB, page_size_name, parse_page_size

PageSize = int | Literal["large", "any"] | None

_NOVA_PAGE_SIZE = re.compile(r"\s*[0-9]+\s*|[0-9]+[KMG]i?B")
_CPU_RANGE = re.compile(r"(\^?)\s*([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?")


@dataclass(frozen=True, slots=True)
class GuestCell:
    """A NUMA cell of a guest, all of which must fit one cell of the host."""

    shared_cpus: int
    dedicated_cpus: int
    memory_mb: int


@dataclass(frozen=True, slots=True)
class Topology:
    """A guest's NUMA cells, with its policies for CPUs and pages."""

    cells: tuple[GuestCell, ...]
    cpu_policy: str
    """`shared`, `dedicated` or `mixed`."""
    page_size: PageSize
    """The page size in KiB, with `small` as 4."""
    thread_policy: str | None
    """`prefer`, `require` or `isolate`."""
    isolated_emulator: bool
    """The emulator thread takes one more dedicated CPU in the first guest cell."""


def guest_topology(flavor: FlavorSpec, specs: Specs) -> Topology | None:
    """The topology, or None for a guest that floats over the whole host."""
    emulator, _ = specs.words("emulator_threads_policy", ("share", "isolate"))
    cpu_policy = _cpu_policy(flavor, specs, emulator == "isolate")
    thread_policy = _thread_policy(specs)
    pinned = _pinned_cpus(flavor, specs, cpu_policy)
    if cpu_policy == "shared" and thread_policy:
        cause = f"a thread policy, or the trait {HYPERTHREADING}, needs pinned CPUs"
        raise InputError(cause, "hw:cpu_policy")
    if cpu_policy == "shared" and emulator == "isolate":
        raise InputError("isolate needs pinned CPUs", "hw:emulator_threads_policy")
    nodes, page_size = _numa_setting(specs, "numa_nodes"), _page_size(specs)
    locked = is_true(specs.flavor.get("hw:locked_memory", specs.image.get("hw_locked_memory")))
    if locked and not page_size:
        raise InputError("needs hw:mem_page_size", "hw:locked_memory")
    if cpu_policy == "shared" and not nodes and not page_size:
        return None
    count = whole_number(nodes or "1", "hw:numa_nodes", 1, limits.CELLS)
    cells = tuple(
        GuestCell((cpus & ~pinned).bit_count(), (cpus & pinned).bit_count(), memory)
        for cpus, memory in _split(flavor, specs, count)
    )
    return Topology(cells, cpu_policy, page_size, thread_policy, emulator == "isolate")


def _numa_setting(specs: Specs, name: str) -> str | None:
    """Nova refuses an image that gives what the flavor gives, even if the two agree."""
    from_flavor, from_image = specs.both(name)
    if from_flavor and from_image:
        raise conflict(name, from_flavor, from_image)
    return from_flavor or from_image


def _cpu_policy(flavor: FlavorSpec, specs: Specs, isolated_emulator: bool) -> str:
    from_flavor, from_image = specs.words("cpu_policy", ("shared", "dedicated", "mixed"))
    strictness = [None, "shared", "mixed", "dedicated"].index
    if from_flavor and from_image and strictness(from_image) > strictness(from_flavor):
        raise conflict("cpu_policy", from_flavor, from_image)
    policy = from_flavor or from_image
    shared, pinned = (_asked_directly(specs, resource) for resource in ("VCPU", "PCPU"))
    if sum(map(bool, (policy, shared, pinned))) > 1:
        cause = "Nova takes only one of hw:cpu_policy, resources:VCPU and resources:PCPU"
        raise InputError(cause, "hw:cpu_policy")
    if pinned and pinned != flavor.vcpus + isolated_emulator:
        raise InputError(f"should be {flavor.vcpus + isolated_emulator}", "resources:PCPU")
    return "dedicated" if pinned else policy or "shared"


def _asked_directly(specs: Specs, resource: str) -> int:
    pattern = re.compile(f"resources([1-9][0-9]*)?:{resource}")
    return sum(whole_number(v, key) for key, v in specs.flavor.items() if pattern.fullmatch(key))


def _thread_policy(specs: Specs) -> str | None:
    from_flavor, from_image = specs.words("cpu_thread_policy", ("prefer", "isolate", "require"))
    if from_image and from_flavor not in (None, "prefer", from_image):
        raise conflict("cpu_thread_policy", from_flavor, from_image)
    key = f"trait:{HYPERTHREADING}"
    trait = one_of(specs.flavor.get(key, specs.image.get(key)), ("required", "forbidden"), key)
    if trait and (from_flavor or from_image):
        raise InputError("Nova takes this or hw:cpu_thread_policy, not both", key)
    if trait:
        return "require" if trait == "required" else "isolate"
    return from_flavor or from_image


def _pinned_cpus(flavor: FlavorSpec, specs: Specs, cpu_policy: str) -> int:
    """The guest's pinned vCPUs, as a bit mask."""
    every = 2**flavor.vcpus - 1
    key, mask = "hw:cpu_dedicated_mask", specs.flavor.get("hw:cpu_dedicated_mask")
    realtime = is_true(specs.flavor.get("hw:cpu_realtime"))
    if mask and cpu_policy != "mixed":
        raise InputError("needs hw:cpu_policy=mixed", key)
    if realtime and cpu_policy == "shared":
        raise InputError("needs pinned CPUs", "hw:cpu_realtime")
    if realtime and cpu_policy == "dedicated":
        _check_realtime(flavor, specs)
    if cpu_policy != "mixed":
        return every if cpu_policy == "dedicated" else 0
    if bool(mask) == realtime:
        raise InputError(f"mixed needs either {key} or hw:cpu_realtime", "hw:cpu_policy")
    if not mask:
        from_flavor, from_image = specs.both("cpu_realtime_mask")
        key, mask = "hw:cpu_realtime_mask", from_image or from_flavor or ""
    if mask.strip().startswith("^"):
        mask = f"0-{flavor.vcpus - 1},{mask}"
    pinned = _cpu_set(mask, flavor.vcpus, key)
    if pinned in (0, every):
        raise InputError("must leave some vCPUs pinned and some shared", key)
    return pinned


def _check_realtime(flavor: FlavorSpec, specs: Specs) -> None:
    """The emulator needs a vCPU that is not real-time, unless it has a policy of its own."""
    from_flavor, from_image = specs.both("cpu_realtime_mask")
    key, mask = "hw:cpu_realtime_mask", (from_image or from_flavor or "").strip()
    if not mask or mask.startswith("^"):
        mask = f"0-{flavor.vcpus - 1},{mask}"
    chosen = _cpu_set(mask, flavor.vcpus, key)
    if not chosen:
        raise InputError("must leave some vCPU real-time", key)
    if chosen == 2**flavor.vcpus - 1 and not specs.flavor.get("hw:emulator_threads_policy"):
        raise InputError("must leave out a vCPU, unless hw:emulator_threads_policy is set", key)


def _cpu_set(text: str, vcpus: int, place: str) -> int:
    """A list such as '0-3,^2' as a bit mask."""
    masks = {"": 0, "^": 0}
    for part in filter(None, map(str.strip, text.split(","))):
        match = _CPU_RANGE.fullmatch(part)
        if not match or int(match[2]) > int(match[3] or match[2]):
            raise InputError(f"{part[:60]!r} is not a CPU or a range such as 0-3", place)
        first, last = int(match[2]), int(match[3] or match[2])
        if last >= vcpus:
            raise InputError(f"the flavor has no vCPU {last}, only 0 to {vcpus - 1}", place)
        masks[match[1]] |= (1 << last + 1) - (1 << first)
    return masks[""] & ~masks["^"]


def _page_size(specs: Specs) -> PageSize:
    from_flavor, from_image = specs.both("mem_page_size")
    if from_image and from_flavor not in ("large", "any"):
        raise conflict("mem_page_size", from_flavor, from_image)
    size = from_image or from_flavor
    if size is None or size in ("large", "any"):
        return cast(PageSize, size)
    if size == "small":
        return SMALL_PAGE_KB
    size_kb = parse_page_size(size, "hw:mem_page_size")
    if not _NOVA_PAGE_SIZE.fullmatch(size):
        cause = f"Nova refuses the page size {size!r}; write {page_size_name(size_kb)}"
        raise InputError(cause, "hw:mem_page_size")
    return size_kb


def _split(flavor: FlavorSpec, specs: Specs, count: int) -> list[tuple[int, int]]:
    """Each guest cell's vCPUs, as a bit mask, and its memory."""
    keys = [f"numa_{part}.{cell}" for cell in range(count) for part in ("cpus", "mem")]
    given = {f"hw:{key}": value for key in keys if (value := _numa_setting(specs, key))}
    if not given:
        if flavor.vcpus % count or flavor.ram % count:
            cause = f"{flavor.vcpus} vCPUs and {flavor.ram} MiB do not split evenly in {count}"
            raise InputError(f"{cause}; give hw:numa_cpus.N and hw:numa_mem.N", "hw:numa_nodes")
        each = flavor.vcpus // count
        return [((2**each - 1) << cell * each, flavor.ram // count) for cell in range(count)]
    for key in keys:
        if f"hw:{key}" not in given:
            raise InputError("is missing: every guest cell needs its CPUs and memory", f"hw:{key}")
    cpus = [_cpu_set(text, flavor.vcpus, key) for key, text in given.items() if "cpus" in key]
    memory = [whole_number(text, key, 1) for key, text in given.items() if "mem" in key]
    if sum(cpus) != 2**flavor.vcpus - 1 or sum(c.bit_count() for c in cpus) != flavor.vcpus:
        raise InputError("each vCPU must be in exactly one guest cell", "hw:numa_cpus.0")
    if sum(memory) != flavor.ram:
        cause = f"the cells add up to {sum(memory)} MiB, but the flavor has {flavor.ram}"
        raise InputError(cause, "hw:numa_mem.0")
    return list(zip(cpus, memory, strict=True))
