"""The question that a logged request puts to a snapshot: a boot of a flavor, or a move."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.guests import Server
from instances.model.names import some_of
from instances.nova.config import NovaConfig
from instances.nova.logs import LoggedRequest
from planner.commands.explain.question import Inquiry

_SIZES = ("VCPU", "PCPU", "MEMORY_MB")
_NOT_COMPARED = "the snapshot is not compared"


def logged_question(
    logged: LoggedRequest, cloud: Cloud, asked: Inquiry
) -> tuple[Inquiry, list[str]]:
    """The user's question, completed from the log, with a note on each assumption.

    It stays a question about the batch if the log does not say enough.
    """
    notes = []
    if asked.is_batch:
        ids = set(logged.instance_ids)
        server = next((s for s in cloud.servers if s.id and s.id.lower() in ids), None)
        # A guest whose boot has failed would not be running.
        is_move = logged.operation != "boot" and (logged.operation or (server and logged.failed))
        asked, note = _move(logged, cloud, server) if is_move else _boot(logged, cloud)
        notes.append(note)
    if asked.flavor and asked.boot.boot_from_volume is None:
        demand = next((d for d in _demands(cloud) if d.flavor.name == asked.flavor), None)
        if demand and _is_like(logged, demand):
            volume = _lacks_root_disk(logged, demand)
            asked = replace(asked, boot=replace(asked.boot, boot_from_volume=volume))
            notes += ["the log asks for no root disk, so this is a boot from a volume"] * volume
    return asked, notes


def _boot(logged: LoggedRequest, cloud: Cloud) -> tuple[Inquiry, str]:
    flavors = _like_flavors(logged, cloud)
    if len(flavors) != 1:
        return Inquiry(), f"{_NOT_COMPARED}: {_doubt(logged, flavors)}; name it with --flavor"
    note = f"the flavor is taken to be {flavors[0]}, which alone has the logged sizes"
    return Inquiry(flavors[0]), note


def _move(logged: LoggedRequest, cloud: Cloud, server: Server | None) -> tuple[Inquiry, str]:
    advice = "give --server with --migrate, --evacuate or --resize"
    if logged.operation == "unshelve" or (
        logged.operation == "rebuild" and not _is_down(cloud, server)
    ):
        return Inquiry(), f"{_NOT_COMPARED}: this kind of request is not replayed"
    if server is None:
        return Inquiry(), f"{_NOT_COMPARED}: the log names none of its servers; {advice}"
    if (question := _move_of(server, logged, cloud)) and (move := question.move(cloud)):
        try:
            move.request(cloud, NovaConfig())
        except InputError as error:
            return Inquiry(), f"{_NOT_COMPARED}: in it, {error.cause}"
        return question, f"the log is taken to be about the {move}"
    why = _doubt(logged, _like_flavors(logged, cloud))
    return Inquiry(), f"{_NOT_COMPARED}: {why}; {advice}"


def _move_of(server: Server, logged: LoggedRequest, cloud: Cloud) -> Inquiry | None:
    """Nova logs a migration and a resize alike, so the sizes that it asked for tell them apart."""
    is_down = _is_down(cloud, server)
    if logged.operation == "evacuation" or (
        is_down and logged.operation in (None, "move", "rebuild")
    ):
        return Inquiry(server=server.name, evacuate=True)
    same_sizes = _is_like(logged, server.demand)
    if logged.operation == "migration" or (logged.operation != "resize" and same_sizes):
        return Inquiry(server=server.name, migrate=True)
    others = [name for name in _like_flavors(logged, cloud) if name != server.demand.flavor.name]
    return Inquiry(server=server.name, resize=others[0]) if len(others) == 1 else None


def _is_down(cloud: Cloud, server: Server | None) -> bool:
    """Nova logs an evacuation as a rebuild, and only a server on a dead host is evacuated."""
    return server is not None and not cloud.host_named[server.placement.host].up


def _doubt(logged: LoggedRequest, flavors: Sequence[str]) -> str:
    if not logged.resources:
        return "the log does not say which flavor was asked for"
    return f"the logged sizes are those of {some_of(flavors) or 'none of its flavors'}"


def _like_flavors(logged: LoggedRequest, cloud: Cloud) -> list[str]:
    return [demand.flavor.name for demand in _demands(cloud) if _is_like(logged, demand)]


def _demands(cloud: Cloud) -> Iterator[Demand]:
    for flavor in cloud.flavors:
        with suppress(InputError):  # Nova would not have scheduled it
            yield cloud.guest(flavor.name).demand


def _is_like(logged: LoggedRequest, demand: Demand) -> bool:
    """Nova adds devices and traits of its own, and a volume takes no disk."""
    asked, own = logged.resources, demand.resources
    traits = {trait for group in demand.groups for trait in group.required}
    return (
        all(asked.get(name) == own.get(name) for name in {*_SIZES, *own} - {"DISK_GB"})
        and (asked.get("DISK_GB") == own.get("DISK_GB") or _lacks_root_disk(logged, demand))
        and traits <= set(logged.required_traits)
    )


def _lacks_root_disk(logged: LoggedRequest, demand: Demand) -> bool:
    missing = demand.resources.get("DISK_GB", 0) - logged.resources.get("DISK_GB", 0)
    return missing == demand.flavor.disk > 0
