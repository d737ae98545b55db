"""An instance taken apart, and the smaller instance that any selection of its parts makes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from instances.export import as_instance
from instances.formats.schema import Instance
from instances.model.cloud import Cloud
from instances.resolve import resolve

KINDS = "hosts", "requests", "servers", "allocations", "aggregates"


class Element(NamedTuple):
    """One thing that shrinking may drop: one of the `KINDS`, and a position in that list."""

    kind: str
    position: int


Selection = frozenset[Element]


def of_kind(selection: Selection, kind: str) -> list[Element]:
    """The selected elements of one kind, in file order."""
    return sorted(element for element in selection if element.kind == kind)


class CloudParts:
    """The elements of one cloud."""

    def __init__(self, cloud: Cloud) -> None:
        # Servers state what they hold, or dropping one would shift what is assumed of the others.
        self._file = as_instance(cloud, KINDS)
        self.everything = frozenset(
            Element(kind, index) for kind in KINDS for index in range(len(getattr(cloud, kind)))
        )
        self._host_of = {
            part: Element("hosts", cloud.host_index[self._entry(part).host])
            for part in self.everything
            if part.kind in ("servers", "allocations")
        }

    def without(self, selection: Selection, dropped: Iterable[Element]) -> Selection:
        """Drop these elements. A host takes its servers and allocations with it."""
        left = selection.difference(dropped)
        return frozenset(part for part in left if self._host_of.get(part, part) in left)

    def only(self, hosts: Iterable[str], requests: Iterable[str]) -> Selection:
        kept = {"hosts": set(hosts), "requests": set(requests)}
        named = (part for part in self.everything if part.kind in kept)
        others = (part for part in named if self._entry(part).name not in kept[part.kind])
        return self.without(self.everything, others)

    def cloud(self, selection: Selection) -> Cloud:
        """The selected elements, with only the flavors, groups and the like that they use."""
        whole = self._file
        kept = {kind: tuple(map(self._entry, of_kind(selection, kind))) for kind in KINDS}
        guests, present = kept["servers"] + kept["requests"], {host.name for host in kept["hosts"]}
        flavor_names, groups = {g.flavor for g in guests}, {g.group for g in guests}
        flavors = tuple(flavor for flavor in whole.flavors if flavor.name in flavor_names)
        aliases = {
            entry.partition(":")[0].strip()
            for flavor in flavors
            for entry in flavor.extra_specs.get("pci_passthrough:alias", "").split(",")
        }
        models = {card.model for host in kept["hosts"] for card in host.gpus}

        def narrowed(spec: Any) -> Any:
            return spec.model_copy(update={"hosts": tuple(n for n in spec.hosts if n in present)})

        tidy: dict[str, Any] = {
            "aggregates": tuple(map(narrowed, kept["aggregates"])),
            "shared_providers": [p for p in map(narrowed, whole.shared_providers) if p.hosts],
            "gpu_models": [model for model in whole.gpu_models if model.name in models],
            "pci_aliases": [alias for alias in whole.pci_aliases if alias.name in aliases],
            "server_groups": [group for group in whole.server_groups if group.name in groups],
        }
        return resolve(
            Instance(
                name="counterexample",
                notes=whole.notes,
                note_scopes=whole.note_scopes,
                release=whole.release,
                policy=whole.policy,
                flavors=flavors,
                **kept | tidy,
            )
        )

    def _entry(self, part: Element) -> Any:
        return getattr(self._file, part.kind)[part.position]
