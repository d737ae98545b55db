"""Running servers as Nova would seat them, booted one by one to rebuild a counterexample."""

from dataclasses import replace

from instances.formats.result import Placement
from instances.formats.schema import Instance
from instances.model.cloud import Cloud, Request, Server
from solvers import NovaPolicy


def as_booted(cloud: Cloud, policy: NovaPolicy) -> Instance | None:
    """The instance with those seats, or None if Nova would refuse a server its host.

    The cloud's instance must have one entry for each server.
    """
    hosts = {host.name: host for host in cloud.hosts}
    booted: list[Server] = []
    specs = []
    for spec, server in zip(cloud.instance.servers, cloud.servers, strict=True):
        home = hosts[server.placement.host]
        only = tuple(replace(host, enabled=host is home, up=True) for host in cloud.hosts)
        request = Request(server.name, server.demand, project=server.project)
        scene = replace(cloud, hosts=only, servers=tuple(booted), requests=(request,))
        seat = policy.start(scene).place(request)
        if not isinstance(seat, Placement):
            return None
        moved = {
            field: getattr(seat, field)
            for field in ("cells", "pci", "providers")
            if getattr(seat, field) != getattr(server.placement, field)
        }
        specs.append(spec.model_copy(update=moved))
        booted.append(replace(server, placement=replace(server.placement, **moved)))
    return cloud.instance.model_copy(update={"servers": tuple(specs)})
