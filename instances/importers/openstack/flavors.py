"""The listed flavors, and one more for each running server that none of them describes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from instances.errors import InputError
from instances.formats.caveats import EVERY_FIGURE
from instances.formats.fields import validated
from instances.formats.schema import AliasSpec, FlavorSpec, PortSpec
from instances.importers.notes import Notes, Scope, UniqueNames
from instances.importers.openstack.database import GuestRecord, PlacedCell
from instances.importers.openstack.scopes import HISTORY
from instances.importers.openstack.snapshot import OLD_IMAGE_KEYS, Amounts, Flavor, NovaServer
from instances.model.demand import Demand, build_demand
from instances.model.devices import group_aliases
from instances.model.pages import SMALL_PAGE_KB
from instances.model.topology import Topology

_ALIAS = "pci_passthrough:alias"
_TOPOLOGY = (
    *("hw:numa_", "hw:cpu_policy", "hw:cpu_thread_policy", "hw:cpu_dedicated_mask"),
    *("hw:cpu_realtime", "hw:emulator_threads_policy", "hw:mem_page_size"),
    *("resources:VCPU", "resources:PCPU", "trait:HW_CPU_HYPERTHREADING"),
)
_IMAGE_TOPOLOGY = tuple(key.replace("hw:", "hw_") for key in _TOPOLOGY)
_IMAGE_KEPT = "hw_", "img_", "os_", "trait:"


class ServerFlavor(NamedTuple):
    """The flavor that describes a running server, with what that asks for."""

    name: str
    demand: Demand
    ports: tuple[PortSpec, ...]


class Flavors:
    """Collects the instance's flavors, and finds one that describes each running server."""

    def __init__(
        self, listed: Sequence[Flavor], aliases: Sequence[AliasSpec], notes: Notes
    ) -> None:
        self.specs: list[FlavorSpec] = []
        self._aliases, self._notes, self._names = group_aliases(aliases), notes, UniqueNames()
        self._listed = {flavor.name: flavor for flavor in reversed(listed)}
        self._named: dict[object, str] = {}
        self._described: dict[object, ServerFlavor] = {}
        for flavor in listed:
            self._name(flavor, "")
            if lacking := self._lacks_aliases(flavor):
                notes.add("flavors need PCI aliases that no --nova-conf defines", lacking)
            elif isinstance(self._demand(flavor, {}, False, ()), InputError):
                notes.add("Nova would refuse to boot flavor", flavor.name)

    def of_server(
        self, server: NovaServer, held: Amounts, guest: GuestRecord | None, cells: int
    ) -> ServerFlavor:
        """`held` is what Placement gives it on its host, and `cells` how many that host has."""
        flavor = server.flavor or self._by_name(server, held)
        image = _image(server)
        ports = tuple(guest.ports.values()) if guest else ()
        placed = tuple(replace(cell, host_cell=0) for cell in guest.cells) if guest else None
        key = _key(flavor), frozenset(image.items()), server.boot_from_volume, ports, placed, cells
        if key not in self._described:
            for attempt, properties in self._attempts(flavor, image, placed):
                demand = self._demand(attempt, properties, server.boot_from_volume, ports)
                if isinstance(demand, Demand) and _agrees(demand.topology, placed, cells):
                    break
            if isinstance(demand, InputError):
                raise InputError(demand.cause, f"server {server.name}")
            if attempt is not flavor or _key(flavor) not in self._named:
                self._notes.add(
                    "running servers get a flavor NAME-running where theirs is deleted or "
                    "changed, cannot be used as it is, or is not how they sit",
                    flavor.name,
                )
            self._described[key] = ServerFlavor(self._name(attempt, "-running"), demand, ports)
        return self._described[key]

    def of_request(self, server: NovaServer, ports: tuple[PortSpec, ...]) -> ServerFlavor:
        """The flavor that a server of a history was booted with, which may since have changed."""
        flavor, volume = server.flavor or self._by_name(server, {}), server.boot_from_volume
        image = _image(server)
        key = _key(flavor), frozenset(image.items()), volume, ports
        if key not in self._described:
            for attempt, properties in self._attempts(flavor, image, None):
                if isinstance(demand := self._demand(attempt, properties, volume, ports), Demand):
                    break
            if isinstance(demand, InputError):
                raise InputError(demand.cause, f"server {server.name}")
            name = self._name(attempt, "-past")
            unsure = Scope("what some past flavors ask for", EVERY_FIGURE, HISTORY.needs, (name,))
            if attempt is not flavor:
                self._notes.add(
                    "requests of the history ask for less than Nova was asked, since they need a "
                    "PCI alias that no --nova-conf defines, or have specs that Nova now refuses",
                    name,
                    unsure,
                )
            elif server.flavor_purged:
                self._notes.add(
                    "the extra specs of servers whose flavor is purged are missing from flavor",
                    name,
                    unsure,
                )
            elif _key(flavor) != _key(self._listed.get(flavor.name, Flavor("", 0, 0))):
                self._notes.add(
                    "the history has flavors that are deleted or changed", name, HISTORY
                )
            self._described[key] = ServerFlavor(name, demand, ports)
        return self._described[key]

    def _by_name(self, server: NovaServer, held: Amounts) -> Flavor:
        """The name may since have been deleted, or given to other sizes."""
        listed = self._listed.get(server.flavor_name or "")
        cpus, ram = held.get("VCPU", 0) + held.get("PCPU", 0), held.get("MEMORY_MB", 0)
        if listed:
            demand = self._demand(listed, {}, server.boot_from_volume, ())
            asked = demand.resources if isinstance(demand, Demand) else held
            sizes = "VCPU", "PCPU", "MEMORY_MB"
            if not (cpus and ram) or all(asked.get(r, 0) == held.get(r, 0) for r in sizes):
                return listed
        elif not (cpus and ram):
            self._notes.add("no flavor or allocation gives the size of server", server.name)
        specs = {"hw:cpu_policy": "dedicated"} if held.get("PCPU") == cpus > 0 else {}
        specs |= {
            f"resources:{resource}": str(amount)
            for resource, amount in sorted(held.items())
            if resource not in ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB")
        }
        disk = held.get("DISK_GB", 0)
        root, ephemeral = (0, disk) if server.boot_from_volume else (disk, 0)
        return Flavor(
            server.flavor_name or "unknown", cpus or 1, ram or 1, root, ephemeral, 0, specs
        )

    def _attempts(
        self, flavor: Flavor, image: Mapping[str, str], placed: Sequence[PlacedCell] | None
    ) -> Iterator[tuple[Flavor, Mapping[str, str]]]:
        """Ever simpler flavors and images: first as Nova lists them, last the bare sizes."""
        yield flavor, image
        specs = dict(flavor.extra_specs)
        if self._lacks_aliases(flavor):
            del specs[_ALIAS]
            yield replace(flavor, extra_specs=specs), image
        specs = {key: value for key, value in specs.items() if not key.startswith(_TOPOLOGY)}
        image = {key: value for key, value in image.items() if not key.startswith(_IMAGE_TOPOLOGY)}
        stated = _topology_specs(placed) if placed else {}
        yield replace(flavor, extra_specs=specs | stated), image
        yield replace(flavor, extra_specs=stated), {}
        yield replace(flavor, extra_specs={}), {}

    def _lacks_aliases(self, flavor: Flavor) -> str:
        asked = (e.partition(":")[0].strip() for e in flavor.extra_specs.get(_ALIAS, "").split(","))
        lacking = [name for name in asked if name and name not in self._aliases]
        return f"{flavor.name} ({', '.join(lacking)})" if lacking else ""

    def _demand(
        self, flavor: Flavor, image: Mapping[str, str], volume: bool, ports: Sequence[PortSpec]
    ) -> Demand | InputError:
        try:
            return build_demand(_spec(flavor, flavor.name), self._aliases, image, volume, ports)
        except InputError as error:
            return error

    def _name(self, flavor: Flavor, suffix: str) -> str:
        if _key(flavor) not in self._named:
            name = self._named[_key(flavor)] = self._names.unique(flavor.name + suffix)
            self.specs.append(_spec(flavor, name))
        return self._named[_key(flavor)]


def _image(server: NovaServer) -> dict[str, str]:
    """The properties of its image that bear on scheduling."""
    given = server.image_properties.items()
    return {k: v for k, v in given if k.startswith(_IMAGE_KEPT) or k in OLD_IMAGE_KEYS}


def _key(flavor: Flavor) -> object:
    sizes = flavor.vcpus, flavor.ram, flavor.disk, flavor.ephemeral, flavor.swap
    return flavor.name, sizes, frozenset(flavor.extra_specs.items())


def _spec(flavor: Flavor, name: str) -> FlavorSpec:
    sizes = {"name": name, "vcpus": flavor.vcpus or 1, "ram": flavor.ram or 1}
    return validated(FlavorSpec, asdict(flavor) | sizes)


def _agrees(topology: Topology | None, placed: Sequence[PlacedCell] | None, cells: int) -> bool:
    guests = topology.cells if topology else ()
    if cells and len(guests) > cells:
        return False
    if placed is None:
        return True
    sizes = [(len(cell.shared), len(cell.pinned), cell.memory_mb) for cell in placed]
    if sizes != [(guest.shared_cpus, guest.dedicated_cpus, guest.memory_mb) for guest in guests]:
        return False
    if topology is None:
        return True
    pages = {cell.page_kb or SMALL_PAGE_KB for cell in placed}
    paged = isinstance(topology.page_size, str) or pages == {topology.page_size or SMALL_PAGE_KB}
    return paged and topology.isolated_emulator == any(cell.emulator for cell in placed)


def _topology_specs(placed: Sequence[PlacedCell]) -> dict[str, str]:
    specs = {"hw:numa_nodes": str(len(placed))}
    for number, cell in enumerate(placed if len(placed) > 1 else ()):
        specs[f"hw:numa_cpus.{number}"] = ",".join(map(str, sorted(cell.shared | cell.pinned)))
        specs[f"hw:numa_mem.{number}"] = str(cell.memory_mb)
    if pinned := sorted(cpu for cell in placed for cpu in cell.pinned):
        mixed = any(cell.shared for cell in placed)
        specs["hw:cpu_policy"] = "mixed" if mixed else "dedicated"
        if mixed:
            specs["hw:cpu_dedicated_mask"] = ",".join(map(str, pinned))
        if placed[0].thread_policy:
            specs["hw:cpu_thread_policy"] = placed[0].thread_policy
        if any(cell.emulator for cell in placed):
            specs["hw:emulator_threads_policy"] = "isolate"
    if pages := {cell.page_kb for cell in placed if cell.page_kb}:
        specs["hw:mem_page_size"] = str(min(pages)) if len(pages) == 1 else "any"
    return specs
