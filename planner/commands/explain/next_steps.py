"""The command that shows, on the real cloud, what an explanation rests on."""

import shlex
from collections.abc import Iterator, Sequence

from instances.model.cloud import Host, Request
from instances.nova import commands, logs
from instances.nova.commands import Command
from solvers import Blocker

_MOST = 2  # commands; an operator starts with the first, so more would be noise


def commands_for(request: Request, host: Host, blockers: Sequence[Blocker]) -> list[Command]:
    found = dict.fromkeys(c for blocker in blockers for c in _showing(request, host, blocker))
    return list(found)[:_MOST] or [commands.show_inventory(host)]


def _showing(request: Request, host: Host, blocker: Blocker) -> Iterator[Command]:
    flavor = commands.show_flavor(request.demand.flavor.name)
    if blocker.kind == "disabled" or blocker.stage == "ComputeFilter":
        yield commands.show_service(host)
    elif blocker.kind.endswith("_trait"):
        yield from (commands.show_traits(host), flavor)
    elif blocker.kind in ("zone", "prefilter") or blocker.stage.startswith("Aggregate"):
        yield from (commands.list_aggregates(), commands.list_servers(host))
    elif blocker.kind == "capacity":
        yield from (commands.show_inventory(host), commands.show_allocations(host))
    elif blocker.stage == logs.PLACEMENT:
        yield commands.show_inventory(host)
    else:
        yield from (commands.list_servers(host), flavor)


def commands_after_log(logged: logs.LoggedRequest) -> list[Command]:
    """With no snapshot, the host is one that the log names: the last to be in the running."""
    named = [
        *(host for step in logged.funnel for host in (step.hosts or ())[:1]),
        *logged.selected_hosts,
    ]
    if logged.stage == logs.RETRIES:
        where = f"on {named[-1]}" if named else "on the hosts that were tried"
        mark = shlex.quote(logged.request_id or next(iter(logged.instance_ids), "ERROR"))
        text = f"grep -F -e {mark} /var/log/nova/nova-compute.log"
        return [Command(text, f"{where}: why the build failed")]
    if logged.stage == logs.PLACEMENT_ERROR:
        return [Command("openstack resource class list", "whether Placement answers")]
    if named:
        text = f"openstack server list --all-projects --host={shlex.quote(named[-1])}"
        return [Command(text, f"the servers on {named[-1]}")]
    if logged.resources:
        return [commands.list_candidates(logged.resources.items())]
    return [Command("openstack compute service list --long", "which hosts are up and enabled")]
