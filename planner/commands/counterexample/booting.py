"""Running servers where Nova would put them, if they were booted one by one on their hosts."""

from dataclasses import replace

from instances.formats.result import Placement
from instances.model.cloud import Cloud, Request, Server
from instances.model.running import own_resources
from solvers import Policy


def booted_servers(cloud: Cloud, policy: Policy) -> list[Server] | None:
    """None if Nova would refuse a server its host."""
    booted: list[Server] = []
    for server in cloud.servers:
        held, demand = server.placement, server.demand
        hosts = tuple(replace(h, enabled=h.name == held.host, up=True) for h in cloud.hosts)
        request = Request(server.name, demand, project=server.project)
        before = replace(cloud, hosts=hosts, servers=tuple(booted), requests=(request,))
        made = policy.start(before).place(request)
        if not isinstance(made, Placement):
            return None
        by_flavor = server.resources == own_resources(demand, held.providers)
        resources = own_resources(demand, made.providers) if by_flavor else server.resources
        placement = replace(made, page_sizes_kb=held.page_sizes_kb)
        booted.append(replace(server, placement=placement, resources=resources))
    return booted
