"""A scenario's changes to hosts: more of them, fewer, or other inventories."""

from dataclasses import replace
from typing import TypeVar

from instances.errors import InputError, located, unknown
from instances.formats import limits
from instances.formats.schema import HostSpec, ProviderSpec, SharedProviderSpec
from instances.host_types import new_host
from instances.model.cloud import Cloud, Host
from instances.model.gpus import gpu_models
from instances.model.hardware import Hardware, build_hardware, build_provider
from instances.model.names import SHARING, copy_names
from instances.studies.schema import InventoryChange, NewHosts

Owner = TypeVar("Owner", HostSpec, ProviderSpec, SharedProviderSpec)

# A host that is `like` another does not copy these.
_OF_ONE_MACHINE = {"name", "count", "id", "hypervisor_hostname", "enabled", "up", "failed_builds"}


def with_new_hosts(cloud: Cloud, new: NewHosts) -> Cloud:
    fields = {name: getattr(new, name) for name in new.model_fields_set - {"like", "aggregates"}}
    aggregates, shared = new.aggregates, list[str]()
    if new.like is not None:
        with located("like"):
            if not (copies := cloud.hosts_named([new.like])):
                raise unknown("host", new.like, cloud.host_index)
        model = cloud.host_named[copies[0]]
        copied = {name: value for name, value in model.spec if name not in _OF_ONE_MACHINE}
        fields["inventories"] = model.spec.inventories | new.inventories
        fields = copied | {"name": f"{new.like}-new"} | fields
        shared = [provider.name for provider in model.shared_providers]
        if aggregates is None:
            aggregates = tuple(aggregate.name for aggregate in model.aggregates)
    elif not new.name or not new.inventories:
        raise InputError("give `like` and a host to copy, or a name and inventories")
    spec = HostSpec(**fields)
    added = copy_names(spec.name, spec.count)
    if taken := {*cloud.host_sets, *cloud.host_index} & {spec.name, *added}:
        raise InputError(f"a host is already named {min(taken)!r}", "name")
    if len(cloud.hosts) + len(added) > limits.HOSTS:
        raise InputError(f"it takes the cloud past {limits.HOSTS:,} hosts", "count")
    host = new_host(cloud, spec, aggregates or (), shared)
    if not added:  # A sweep may start at no new hosts, and its other changes may still name them.
        rest = cloud.file_remainder
        return replace(cloud, file_remainder=rest.model_copy(update={"hosts": (*rest.hosts, spec)}))
    return cloud.add_hosts(replace(host, name=name) for name in added)


def with_inventory(cloud: Cloud, change: InventoryChange) -> Cloud:
    fields = change.model_dump(exclude_none=True, exclude={"resource", "hosts"})
    if not fields:
        raise InputError("it changes nothing; give allocation_ratio, reserved or the like")
    chosen = (
        cloud.host_index.keys() if change.hosts is None else {*cloud.hosts_within(change.hosts)}
    )
    seen: set[str] = set()

    def changed(owner: Owner) -> Owner:
        seen.update(owner.inventories)
        if change.resource not in owner.inventories:
            return owner
        new = {change.resource: owner.inventories[change.resource].model_copy(update=fields)}
        return owner.model_copy(update={"inventories": owner.inventories | new})

    rest, models = cloud.file_remainder, gpu_models(cloud.gpu_models)
    pools = tuple(changed(p) if change.hosts is None else p for p in rest.shared_providers)
    shared = {
        p.name: build_provider(p.name, p.inventories, (*p.traits, SHARING), True) for p in pools
    }
    specs: dict[int, HostSpec] = {}
    hardware: dict[Hardware, Hardware] = {}

    def rebuilt(host: Host) -> Host:
        host = replace(host, shared_providers=tuple(shared[p.name] for p in host.shared_providers))
        if host.name not in chosen:
            return host
        if (key := id(host.spec)) not in specs:
            children = tuple(map(changed, host.spec.providers))
            specs[key] = changed(host.spec).model_copy(update={"providers": children})
        if host.hardware not in hardware:
            with located(f"host {host.name}"):
                hardware[host.hardware] = build_hardware(specs[key], models)
        return replace(host, spec=specs[key], hardware=hardware[host.hardware])

    hosts = tuple(map(rebuilt, cloud.hosts))
    if change.resource not in seen and (chosen or change.hosts is None):
        raise unknown("inventory of these hosts", change.resource, seen, "resource")
    rest = rest.model_copy(update={"shared_providers": pools})
    return replace(cloud, hosts=hosts, shared_providers=tuple(shared.values()), file_remainder=rest)
