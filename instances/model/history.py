"""The two clouds in a file with a history: the one that a replay starts from, and today's."""

import re
from collections.abc import Iterator
from dataclasses import replace

from instances.formats.caveats import EVERY_FIGURE, Caveat
from instances.formats.schema import Instance, RequestSpec
from instances.model.cloud import Cloud

RECENT_DAYS = 30
LOST_HOSTS = "where the history's servers run"
"""The fact that is missing from a file that has a history's requests, and not their servers."""
_SUMMARY = re.compile(r"the history has [0-9,]+ requests, in seconds from ")


def at_start(instance: Instance) -> Instance:
    """The cloud before the history's servers came, and before any build had failed."""
    if not instance.history:
        return instance
    gone = {key for s in instance.servers if s.request for key in (s.id, s.name)}
    moves = instance.migrations or ()
    gone |= {move.id for move in moves if move.server in gone}
    fields = {
        "history": None,
        "hosts": tuple(host.model_copy(update={"failed_builds": 0}) for host in instance.hosts),
        "servers": tuple(server for server in instance.servers if not server.request),
        "allocations": tuple(held for held in instance.allocations if held.consumer not in gone),
        "migrations": instance.migrations and tuple(m for m in moves if m.id not in gone),
    }
    return instance.model_copy(update=fields)


def at_end(instance: Instance) -> Instance:
    """The file as an import without a history would have written it."""
    assert instance.history
    pending = instance.requests[instance.history.requests :]
    past = set(instance.history.flavors) - {guest.flavor for guest in (*instance.servers, *pending)}
    notes = {scope.note for scope in instance.note_scopes if "history" in scope.needs}
    fields = {
        "history": None,
        "requests": pending,
        "flavors": tuple(flavor for flavor in instance.flavors if flavor.name not in past),
        "notes": tuple(note for note in instance.notes if note not in notes),
        "note_scopes": tuple(scope for scope in instance.note_scopes if scope.note not in notes),
    }
    return instance.model_copy(update=fields)


def recent(instance: Instance) -> Iterator[RequestSpec]:
    """The requests that arrived or departed in the last 30 days."""
    assert instance.history
    start = instance.history.end - RECENT_DAYS * instance.history.day
    for spec in instance.requests[: instance.history.requests]:
        if (spec.arrive if spec.depart is None else spec.depart) >= start:
            yield spec


def doubted_if_hosts_are_lost(cloud: Cloud) -> Cloud:
    """Only its note marks such a history. The requests that never depart are running servers."""
    running = sum(request.depart is None for request in cloud.requests)
    if not (running and any(map(_SUMMARY.match, cloud.file_remainder.notes))):
        return cloud
    text = (
        f"this history does not say on which hosts {running:,} of its servers run today; "
        "import the cloud again"
    )
    lost = Caveat(text, EVERY_FIGURE, LOST_HOSTS)
    return replace(cloud, requests=(), caveats=(lost, *cloud.caveats))
