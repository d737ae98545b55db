"""Features of a guest, such as a vTPM, that Nova turns into traits and resources.

A file written by hand seldom lists these, and an older release does not report them all. So a
feature is asked of Placement only where the hosts show that the file lists it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from instances.errors import InputError
from instances.formats.schema import FlavorSpec, ServerSpec
from instances.model import names
from instances.model.extra_specs import Specs, is_true
from instances.model.host import Host

_TPM, _PMEM = "COMPUTE_SECURITY_TPM_", "CUSTOM_PMEM_NAMESPACE_"
_CONTEXT = "MEM_ENCRYPTION_CONTEXT"
_ADDRESS_SPACES = {"passthrough": "PASSTHROUGH", "emulate": "EMULATED"}
# Nova's drivers report these of every host, so a host that has one lists all that it has.
_REPORTED = "COMPUTE_NODE", "COMPUTE_NET_ATTACH_INTERFACE"


@dataclass(frozen=True)
class Need:
    """A trait, or an amount of a resource class."""

    name: str
    kind: tuple[str, ...] = ()
    """How the names of its alternatives begin. A file that lists one of them lists them all."""
    amount: int = 0
    """It is 0 for a trait."""


@dataclass(frozen=True)
class Feature:
    """What some extra specs or image properties ask for together."""

    keys: tuple[str, ...]
    """Their names without the scope. The first asks for the feature."""
    needs: tuple[Need, ...]
    """Without these, no host offers the feature."""
    variants: tuple[Need, ...] = ()
    """Only later releases ask for these, and only their hosts report them."""
    in_every_release: bool = False


def vtpm(specs: Specs) -> Feature | None:
    if not (version := specs.either("tpm_version")):
        return None
    model = specs.either("tpm_model") or "tpm-tis"
    secret = specs.flavor.get("hw:tpm_secret_security") or "user"
    return Feature(
        ("tpm_version", "tpm_model", "tpm_secret_security"),
        (Need(_TPM + _upper(version), (_TPM,)),),
        (
            Need(f"COMPUTE_SECURITY_{_upper(model)}", (f"{_TPM}TIS", f"{_TPM}CRB")),
            Need(f"{_TPM}SECRET_SECURITY_{_upper(secret)}", (f"{_TPM}SECRET_",)),
        ),
        in_every_release=True,
    )


def memory_encryption(specs: Specs) -> Feature | None:
    if not any(map(is_true, specs.both("mem_encryption"))):
        return None
    model = specs.either("mem_encryption_model") or "amd-sev"
    return Feature(
        ("mem_encryption", "mem_encryption_model"),
        (Need(_CONTEXT, amount=1),),
        (Need(f"HW_CPU_X86_{_upper(model)}", ("HW_CPU_X86_AMD_SEV", "HW_CPU_X86_INTEL_TDX")),),
        in_every_release=True,
    )


def features(specs: Specs) -> Iterator[Feature]:
    yield from filter(None, (vtpm(specs), memory_encryption(specs)))
    if labels := [label for label in specs.flavor.get("hw:pmem", "").split(",") if label.strip()]:
        classes = Counter(names.custom_name(_PMEM + label.strip()) for label in labels)
        needs = tuple(Need(name, (_PMEM,), amount) for name, amount in classes.items())
        yield Feature(("pmem",), needs, in_every_release=True)
    if "required" in (specs.flavor.get("os:secure_boot"), specs.image.get("os_secure_boot")):
        need = Need("COMPUTE_SECURITY_UEFI_SECURE_BOOT")
        yield Feature(("secure_boot",), (need,), in_every_release=True)
    if mode := _ADDRESS_SPACES.get(specs.either("maxphysaddr_mode") or ""):
        need = Need(f"COMPUTE_ADDRESS_SPACE_{mode}", ("COMPUTE_ADDRESS_SPACE_",))
        yield Feature(("maxphysaddr_mode", "maxphysaddr_bits"), (need,))
    if is_true(specs.image.get("hw_firmware_stateless")):
        yield Feature(("firmware_stateless",), (Need("COMPUTE_SECURITY_STATELESS_FIRMWARE"),))
    if any(map(is_true, specs.both("virtio_packed_ring"))):
        yield Feature(("virtio_packed_ring",), (Need("COMPUTE_NET_VIRTIO_PACKED"),))
    if any(map(is_true, specs.both("ephemeral_encryption"))):
        trait, form = "COMPUTE_EPHEMERAL_ENCRYPTION", specs.either("ephemeral_encryption_format")
        needs = Need(trait), *([Need(f"{trait}_{_upper(form)}", (trait,))] if form else [])
        yield Feature(("ephemeral_encryption", "ephemeral_encryption_format"), needs)


class Listing:
    """Which features a cloud's hosts list. Nothing is read until a guest asks for one."""

    def __init__(
        self,
        hosts: Sequence[Host] = (),
        flavors: Sequence[FlavorSpec] = (),
        servers: Sequence[ServerSpec] = (),
    ) -> None:
        self._hosts, self._flavors, self._servers = hosts, flavors, servers

    def placement_specs(self, feature: Feature) -> dict[str, str] | None:
        """The extra specs that ask for the same, or None if the hosts do not say who offers it."""
        complete = feature.in_every_release and self._is_complete
        if not all(self._lists(need, complete) for need in feature.needs):
            return None
        needs = *feature.needs, *(need for need in feature.variants if self._lists(need))
        if not all(need.amount or names.is_standard_trait(need.name) for need in needs):
            return None
        found = {f"resources:{need.name}": str(need.amount) for need in needs if need.amount}
        return found | {f"trait:{need.name}": "required" for need in needs if not need.amount}

    @cached_property
    def pmem_in_cells(self) -> bool:
        """Whether the hosts with persistent memory list cells. Nova confines its guests to one."""
        return all(
            host.hardware.cells
            for host in self._hosts
            if any(name.startswith(_PMEM) for name in _offered(host))
        )

    def _lists(self, need: Need, complete: bool = False) -> bool:
        kind = need.kind or (need.name,)
        shown = complete or any(name.startswith(kind) for name in self._anywhere)
        return shown and need.name not in self._left_out

    @cached_property
    def _anywhere(self) -> set[str]:
        return set().union(*map(_offered, self._hosts))

    @cached_property
    def _is_complete(self) -> bool:
        return bool(self._hosts) and all(map(_is_reported, self._hosts))

    @cached_property
    def _left_out(self) -> set[str]:
        """A server that runs on a host without what it needs shows that the file leaves it out."""
        flavors = {flavor.name: flavor.extra_specs for flavor in self._flavors}
        offered, found = {host.name: _offered(host) for host in self._hosts}, set()
        for server in (server for server in self._servers if server.host in offered):
            with suppress(InputError):  # Making that server reports its fault, with the place.
                for feature in features(
                    Specs(flavors.get(server.flavor, {}), server.image_properties)
                ):
                    needs = *feature.needs, *feature.variants
                    found |= {need.name for need in needs} - offered[server.host]
        return found


def translated(specs: Specs, listing: Listing) -> tuple[Specs, dict[str, str]]:
    """The specs with each feature in Placement's terms, and what to say of those that stay."""
    flavor, image, unlisted = dict(specs.flavor), dict(specs.image), dict[str, str]()
    for feature in features(specs):
        instead = listing.placement_specs(feature)
        asking = feature.keys[0]
        if instead is None:
            lack = f": the hosts do not show which of them have {feature.needs[0].name}"
            unlisted |= {f"extra spec {key}": lack for key in _written(flavor, ":", [asking])}
            unlisted |= {f"image property {key}": lack for key in _written(image, "_", [asking])}
        elif asking == "pmem" and listing.pmem_in_cells and not any(specs.both("numa_nodes")):
            flavor["hw:numa_nodes"] = "1"
        for written, separator in (flavor, ":"), (image, "_"):
            for key in _written(written, separator, feature.keys):
                del written[key]
        flavor |= instead or {}
    return Specs(flavor, image), unlisted


def unstated(specs: Specs, asked: Collection[str], hosts: Sequence[Host]) -> dict[str, list[str]]:
    """The hosts added by hand to an imported cloud that omit each `asked` need of a feature."""
    names_asked = [
        n.name for f in features(specs) for n in (*f.needs, *f.variants) if n.name in asked
    ]
    if not (names_asked and any(map(_is_reported, hosts))):
        return {}
    added = {host.name: _offered(host) for host in hosts if not _is_reported(host)}
    found = {name: [host for host in added if name not in added[host]] for name in names_asked}
    return {name: silent for name, silent in found.items() if silent}


def _is_reported(host: Host) -> bool:
    return not host.hardware.root.traits.isdisjoint(_REPORTED)


def _written(given: Mapping[str, str], separator: str, keys: Iterable[str]) -> list[str]:
    scoped = (f"{'os' if key == 'secure_boot' else 'hw'}{separator}{key}" for key in keys)
    return [key for key in scoped if key in given]


def _offered(host: Host) -> set[str]:
    return {
        name for provider in host.providers for name in (*provider.traits, *provider.inventories)
    }


def _upper(value: str) -> str:
    return value.upper().replace("-", "_").replace(".", "_")
