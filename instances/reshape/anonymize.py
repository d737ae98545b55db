"""An instance that gives the same answers, with every name and id replaced."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from instances.formats.caveats import HINTS
from instances.formats.schema import Instance, parse_instance
from instances.model import capabilities, names
from instances.model.names import SEGMENT
from instances.reshape.labels import Labels
from instances.reshape.policy import rename_policy
from instances.reshape.pseudonyms import COST_UNIT, Pseudonyms
from instances.reshape.vocabulary import is_nova_state

Fields = dict[str, Any]
Rule = Callable[[Any], Any]


def anonymize(instance: Instance) -> Instance:
    document = instance.to_dict()
    for label in ("$schema", "name", "description"):
        document.pop(label, None)
    # Copies are spelt out, since NAME-10 sorts before NAME-2 and ties may go by name.
    document["hosts"] = [
        host | {"name": name, "count": None}
        for host in document["hosts"]
        for name in names.copy_names(host["name"], host.get("count"))
    ]
    # A scope's text and name may hold names. What it bears on must stay, or a doubt would be lost.
    document["note_scopes"] = [
        scope | {"note": f"the original's note {number} bears on this", "fact": f"note {number}"}
        for number, scope in enumerate(document.get("note_scopes", ()), 1)
        if scope.get("bears_on") or HINTS in scope.get("needs", ())
    ]
    pseudonyms = Pseudonyms(instance)
    renaming = _Renaming(instance, pseudonyms)
    renaming.apply(document)
    pseudonyms.settle()
    if instance.notes:  # A note may name what the instance left out, so no renaming makes it safe.
        document["notes"] = [
            f"the original's notes ({len(instance.notes):,}) are dropped, since they may hold "
            "names. They can say what is missing or not modelled here: read them without "
            "--anonymize"
        ]
    return parse_instance(renaming.apply(document))


def _record(**rules: Rule) -> Rule:
    """Each named field goes through its rule, and the others stay."""
    return lambda fields: {
        field: rules[field](value) if field in rules and value is not None else value
        for field, value in fields.items()
    }


def _each(rule: Rule) -> Rule:
    return lambda items: [rule(item) for item in items]


def _records(**rules: Rule) -> Rule:
    return _each(_record(**rules))


def _keys(rule: Rule, values: Rule = lambda value: value) -> Rule:
    return lambda mapping: {rule(key): values(value) for key, value in mapping.items()}


class _Renaming:
    """The rule for each field of a file that holds a name."""

    def __init__(self, instance: Instance, pseudonyms: Pseudonyms) -> None:
        self._names, self._labels = pseudonyms, Labels(instance, pseudonyms)
        self._host_sets = {h.name: names.copy_names(h.name, h.count) for h in instance.hosts}
        self._hypervisors = {
            host.hypervisor_hostname: self._host_sets[host.name][0]
            for host in instance.hosts
            if host.hypervisor_hostname and host.count != 0
        }
        self._cards = {card.name for host in instance.hosts for card in host.gpus}
        self._servers = {
            name: server.name
            for server in instance.servers
            for name in names.copy_names(server.name, server.count)
        }
        self._capabilities = {
            c for f in instance.flavors for _, c in capabilities.asked(f.extra_specs)
        }
        self._amounts = _keys(pseudonyms.custom)

    def apply(self, document: Fields) -> Fields:
        def of(kind: str) -> Rule:
            return partial(self._names.of, kind)

        def each_of(kind: str) -> Rule:
            return partial(self._names.of_each, kind)

        provider = {"name": of("device"), "inventories": self._amounts}
        provider["traits"] = _each(self._names.custom)
        device = {"resource_class": self._device_class, "traits": _each(self._device_trait)}
        pci_ids = {"vendor_id": self._pci_id, "product_id": self._pci_id}
        device |= pci_ids
        held = {"host": of("host"), "resources": self._amounts}
        held["providers"] = _keys(of("device"), self._amounts)
        held["pci"] = _keys(self._pool)
        migrations = _records(
            id=of("id"),
            server=self._consumer,
            source=of("host"),
            destination=of("host"),
            type=self._state,
            status=self._state,
        )
        guest: dict[str, Rule] = {
            "flavor": each_of("flavor"),
            "group": of("group"),
            "availability_zone": each_of("zone"),
            "project": each_of("project"),
            "image_properties": self._labels.metadata,
            "ports": _records(physical_network=of("network")),
            "extras": _records(
                resources=self._amounts,
                traits=provider["traits"],
                device=_record(**device, name=of("alias")),
            ),
        }
        restrictions = _records(reason=of("restriction"), except_to=self._hosts)
        asked = self._capabilities
        specs = partial(self._labels.extra_specs, hosts=self._host_names())
        rule = _record(
            cost_unit=lambda _: COST_UNIT,
            policy=partial(rename_policy, names=self._names, labels=self._labels),
            note_scopes=_records(
                hosts=self._hosts, flavors=_each(each_of("flavor")), needs=_each(self._names.custom)
            ),
            hosts=_records(
                **provider | {"name": of("host")},
                id=of("id"),
                hypervisor_type=self._labels.fact,
                database_cell=of("cell"),
                hypervisor_hostname=self._hypervisor,
                capabilities=lambda reported: {
                    self._labels.capability(key): self._labels.fact(value)
                    for key, value in reported.items()
                    if key in asked
                },
                pci=_records(**device, name=self._pool, physical_network=of("network")),
                providers=_records(**provider, parent=of("device")),
                node_priorities=_keys(of("group")),
                gpus=_records(
                    name=of("device"),
                    model=self._names.gpu_model,
                    product_id=self._pci_id,
                    partitions=_keys(self._names.profile),
                ),
            ),
            gpu_models=_records(
                **pci_ids,
                other_product_ids=_each(self._pci_id),
                name=self._names.gpu_model,
                engines=_keys(of("engine")),
                profiles=_keys(self._names.profile, _record(engines=_keys(of("engine")))),
            ),
            shared_providers=_records(**provider, hosts=self._hosts),
            aggregates=_records(
                name=self._aggregate, hosts=self._hosts, metadata=self._labels.metadata
            ),
            pci_aliases=_records(**device, name=of("alias")),
            flavors=_records(
                name=each_of("flavor"),
                extra_specs=specs,
                extras=guest["extras"],
                node_affinity=_record(rule=of("group")),
            ),
            server_groups=_records(name=of("group")),
            servers=_records(
                **guest,
                **held,
                name=of("server"),
                id=of("id"),
                status=self._state,
                request=of("request"),
                restrictions=restrictions,
            ),
            stopped_guests=_records(name=of("server"), host=of("host"), restrictions=restrictions),
            requests=_records(**guest, name=of("request"), only_hosts=self._hosts),
            history=_record(flavors=_each(each_of("flavor"))),
            allocations=_records(**held, consumer=self._consumer),
            migrations=migrations,
            ended_migrations=migrations,
        )
        return dict(rule(document))

    def _host_names(self) -> dict[str, str]:
        hosts = {h: self._names.of("host", h) for hosts in self._host_sets.values() for h in hosts}
        return hosts | {name: self._hypervisor(name) for name in self._hypervisors}

    def _hosts(self, listed: list[str]) -> list[str]:
        hosts = (host for name in listed for host in self._host_sets.get(name, [name]))
        return [self._names.of("host", host) for host in hosts]

    def _aggregate(self, name: str) -> str:
        """Only its name marks the aggregate of a network segment."""
        return SEGMENT * name.startswith(SEGMENT) + self._names.of("aggregate", name)

    def _hypervisor(self, name: str) -> str:
        host = self._hypervisors[name]
        return self._names.of("host", host) + ("" if name == host else ".example")

    def _pool(self, name: str) -> str:
        card, _, profile = name.rpartition("/")
        if card in self._cards:
            return f"{self._names.of('device', card)}/{self._names.profile(profile)}"
        return self._names.of("device", name)

    def _pci_id(self, written: str) -> str:
        is_id = re.fullmatch(r"(0x)?[0-9a-f]{4}|\*", written, re.IGNORECASE)
        return written if is_id else self._names.of("device-id", written)

    def _state(self, word: str) -> str:
        return word if is_nova_state(word) else self._names.of("state", word)

    def _device_class(self, written: str) -> str:
        return self._names.custom(names.device_class(written, None, None))

    def _device_trait(self, written: str) -> str:
        [trait] = names.device_traits([written])
        return self._names.custom(trait)

    def _consumer(self, name: str) -> str:
        if server := self._servers.get(name):
            return self._names.of("server", server) + name.removeprefix(server)
        return self._names.of("id", name)
