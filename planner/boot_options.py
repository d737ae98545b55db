"""What a new guest brings beside its flavor: a root volume, image properties and ports."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from instances import Caveat, Cloud, InputError, Request, located
from instances.formats.fields import validated
from instances.formats.schema import PortSpec, RequestSpec
from planner.report.words import counted

ImageProperties = Mapping[str, str] | Sequence[str]
"""A mapping, or texts of the form KEY=VALUE."""
Ports = Sequence[str | Mapping[str, object]]
"""Each is a port as in a file, or a text such as `physnet1,count=2`."""


@dataclass(frozen=True)
class BootOptions:
    """The fields of a request that `explain` and `capacity` take as options."""

    boot_from_volume: bool = False
    image_properties: Mapping[str, str] = field(default_factory=dict)
    ports: tuple[PortSpec, ...] = ()

    @classmethod
    def parse(cls, volume: bool, image: ImageProperties | None, ports: Ports) -> "BootOptions":
        if not isinstance(image, Mapping):
            image = _pairs([image] if isinstance(image, str) else image or (), "--image-property")
        listed = [ports] if isinstance(ports, str | Mapping) else ports
        fields = {"boot_from_volume": volume, "image_properties": dict(image)}
        fields["ports"] = [_port(port) if isinstance(port, str) else port for port in listed]
        spec = validated(RequestSpec, {"name": "new", "flavor": "any", **fields})
        return cls(spec.boot_from_volume, spec.image_properties, spec.ports)

    def __bool__(self) -> bool:
        return bool(self.boot_from_volume or self.image_properties or self.ports)

    def __str__(self) -> str:
        parts = ["a root volume"] * self.boot_from_volume
        parts += [f"{key}={value}" for key, value in self.image_properties.items()]
        parts += [f"{counted(p.count, 'port')} on {p.physical_network}" for p in self.ports]
        return ", ".join(parts)

    @property
    def fields(self) -> dict[str, Any]:
        """As `Cloud.guest` takes them."""
        return dict(vars(self))


def local_disk_caveats(cloud: Cloud, guests: Iterable[Request]) -> Iterator[Caveat]:
    """For each new guest with a local root disk, where most servers of its flavor have none."""
    running = Counter((s.demand.flavor.name, s.demand.boot_from_volume) for s in cloud.servers)
    local = (guest.demand.flavor for guest in guests if not guest.demand.boot_from_volume)
    for name in dict.fromkeys(flavor.name for flavor in local if flavor.disk):
        on_volumes, on_disks = running[name, True], running[name, False]
        if on_volumes > on_disks:
            text = (
                f"a local root disk is assumed for {name}, but a volume is used by "
                f"{on_volumes:,} of its {counted(on_volumes + on_disks, 'running server')}; "
                "try --boot-from-volume"
            )
            yield Caveat(text, flavors=(name,))


def _port(text: str) -> PortSpec:
    first, *rest = text.split(",")
    fields = _pairs([first if "=" in first else f"physical_network={first}", *rest], "--port")
    with located(f"--port {text!r}"):
        return validated(PortSpec, fields)


def _pairs(texts: Iterable[str], option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in str(text).partition("="))
        if not (key and equals):
            raise InputError(f"{text!r} should be KEY=VALUE", option)
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{key!r} is given twice, with different values", option)
    return pairs
