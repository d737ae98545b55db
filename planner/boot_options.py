"""What a new guest brings beside its flavor: a root volume, image properties and ports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from instances.errors import InputError, located
from instances.formats.caveats import Caveat
from instances.formats.fields import validated
from instances.formats.schema import PortSpec, RequestSpec
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.report.words import counted

ImageProperties = Mapping[str, str] | Sequence[str]
"""A mapping, or texts of the form KEY=VALUE."""
Ports = Sequence[str | Mapping[str, object]]
"""Each is a port as in a file, or a text such as `physnet1,count=2`."""


@dataclass(frozen=True)
class BootOptions:
    """The fields of a request that `explain` and `capacity` take as options."""

    boot_from_volume: bool | None = None
    """None stands for what most running servers of the flavor do."""
    image_properties: Mapping[str, str] = field(default_factory=dict)
    ports: tuple[PortSpec, ...] = ()

    @classmethod
    def parse(
        cls, volume: bool | None, image: ImageProperties | None, ports: Ports
    ) -> "BootOptions":
        if not isinstance(image, Mapping):
            image = _pairs([image] if isinstance(image, str) else image or (), "--image-property")
        listed = [ports] if isinstance(ports, str | Mapping) else ports
        fields: dict[str, object] = {"boot_from_volume": volume or False, "image_properties": image}
        fields["ports"] = [_port(port) if isinstance(port, str) else port for port in listed]
        spec = validated(RequestSpec, {"name": "new", "flavor": "any", **fields})
        return cls(
            None if volume is None else spec.boot_from_volume, spec.image_properties, spec.ports
        )

    def __bool__(self) -> bool:
        return self.boot_from_volume is not None or bool(self.image_properties or self.ports)

    def __str__(self) -> str:
        root = "a root volume" if self.boot_from_volume else "a local root disk"
        parts = [root] * (self.boot_from_volume is not None)
        parts += [f"{key}={value}" for key, value in self.image_properties.items()]
        parts += [f"{counted(p.count, 'port')} on {p.physical_network}" for p in self.ports]
        return ", ".join(parts)

    @property
    def fields(self) -> dict[str, Any]:
        """As `Cloud.usual_guest` takes them."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def assumptions(self, cloud: Cloud, flavors: Iterable[str]) -> list[Caveat]:
        """One remark for all of these flavors whose new guests are taken to boot from a volume."""
        usual = tuple(name for name in flavors if name in cloud.on_volumes)
        if self.boot_from_volume is not None or not usual:
            return []
        text = f"new guests of {some_of(usual)} boot from a volume, as most of their servers do"
        return [Caveat(text, flavors=usual)]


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
