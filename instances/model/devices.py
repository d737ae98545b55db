"""The PCI devices that a guest asks for, through aliases and SR-IOV ports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast, get_args

from instances.errors import InputError, unknown
from instances.formats import limits
from instances.formats.schema import AliasSpec, DeviceType, NumaPolicy, PortSpec
from instances.model import names
from instances.model.extra_specs import Specs, one_of, whole_number
from instances.model.hardware import Pool

Aliases = Mapping[str, tuple[AliasSpec, ...]]
"""An alias that is listed several times matches any of its entries, as in Nova."""

_ALIAS_KEY = "pci_passthrough:alias"
# Physical functions and vDPA devices go only to those who ask for them by type.
_ORDINARY_TYPES = "type-PCI", "type-VF"


@dataclass(frozen=True, slots=True)
class DeviceRequest:
    """A number of PCI devices that a guest asks for through one alias or port."""

    name: str
    """The alias, or the port's physical network."""
    count: int
    numa_policy: NumaPolicy
    aliases: tuple[AliasSpec, ...]
    """The alias's entries. A port has none."""
    port_type: DeviceType | None = None
    """The type of device that a port asks for, if it names one."""

    def matches(self, pool: Pool) -> bool:
        if not self.aliases:
            types = (self.port_type,) if self.port_type else _ORDINARY_TYPES
            return pool.physical_network == self.name and pool.device_type in types
        return any(_alias_matches(alias, pool) for alias in self.aliases)

    def __str__(self) -> str:
        return f"alias {self.name}" if self.aliases else f"a port on {self.name}"


def _alias_matches(alias: AliasSpec, pool: Pool) -> bool:
    types = (alias.device_type,) if alias.device_type else _ORDINARY_TYPES
    resource = alias.resource_class and names.device_class(alias.resource_class, None, None)
    return (
        pool.device_type in types
        and alias.vendor_id in (None, pool.vendor_id)
        and alias.product_id in (None, pool.product_id)
        and resource in (None, pool.resource_class)
        and (not alias.traits or names.device_traits(alias.traits) <= pool.traits)
    )


def group_aliases(listed: Sequence[AliasSpec]) -> Aliases:
    aliases: dict[str, tuple[AliasSpec, ...]] = {}
    for index, alias in enumerate(listed):
        place = f"pci_aliases[{index}]"
        if not (alias.resource_class or alias.vendor_id or alias.product_id):
            raise InputError("an alias needs vendor_id and product_id, or resource_class", place)
        earlier = aliases.get(alias.name, ())
        kinds = {(entry.numa_policy, entry.device_type) for entry in (*earlier, alias)}
        if alias in earlier or len(kinds) > 1:
            cause = "entries of one name must be other devices of one type and numa_policy"
            raise InputError(f"duplicate alias name {alias.name!r}: {cause}", place)
        aliases[alias.name] = (*earlier, alias)
    return aliases


def device_requests(
    specs: Specs, aliases: Aliases, ports: Sequence[PortSpec]
) -> Iterator[DeviceRequest]:
    """The aliases in flavor order, then the ports."""
    key = "pci_numa_affinity_policy"
    policy = cast(NumaPolicy | None, one_of(specs.either(key), get_args(NumaPolicy), f"hw:{key}"))
    wanted = [entry for entry in specs.flavor.get(_ALIAS_KEY, "").split(",") if entry.strip()]
    if len(wanted) > limits.REQUEST_GROUPS:
        raise InputError(f"more aliases than the limit of {limits.REQUEST_GROUPS}", _ALIAS_KEY)
    for entry in wanted:
        name, colon, number = (part.strip() for part in entry.partition(":"))
        if not colon:
            raise InputError(f"{name!r} should be NAME:COUNT, such as '{name}:1'", _ALIAS_KEY)
        if name not in aliases:
            cause = unknown("PCI alias", name, aliases).cause
            raise InputError(f"{cause} (the instance's pci_aliases must list it)", _ALIAS_KEY)
        count = whole_number(number, _ALIAS_KEY, 1, limits.DEVICES)
        yield DeviceRequest(name, count, policy or aliases[name][0].numa_policy, aliases[name])
    for port in ports:
        port_policy = port.numa_policy or policy or "legacy"
        yield DeviceRequest(port.physical_network, port.count, port_policy, (), port.device_type)


def needs_placement(alias: AliasSpec) -> bool:
    return bool(alias.resource_class or alias.traits)
