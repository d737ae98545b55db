"""Turns Nova's records of deleted and live servers into arrivals and departures."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from instances.errors import InputError
from instances.formats import limits
from instances.importers.notes import Notes, ScopedNote, UniqueNames
from instances.importers.openstack import scopes
from instances.importers.openstack.database import Database
from instances.importers.openstack.flavors import Flavors
from instances.importers.openstack.history_rows import HistoryRows
from instances.importers.openstack.snapshot import (
    MARKER,
    Json,
    Lifetime,
    NovaServer,
    ServerGroup,
    Snapshot,
)

MOST_DAYS = 36_500
_SHORTEST_STAY = 0.5  # seconds, for a server that came and went within one tick of Nova's clock


def window_start(days: float) -> datetime:
    """The time this many days ago, to the second."""
    if not 0 < days <= MOST_DAYS:
        raise InputError(f"should be more than 0 and at most {MOST_DAYS:,} days", "--history")
    return (datetime.now(UTC) - timedelta(days=days)).replace(microsecond=0)


class ServerHistory:
    """The servers that were booted or deleted since a time, from the API, the database or both."""

    def __init__(self, snapshot: Snapshot, database: Database, since: datetime) -> None:
        rows = database.history
        # Only a cloud that runs no server can have none in the output of the right queries.
        idle = database.row_counts and not (snapshot.servers or database.guests)
        if snapshot.history is None and not rows.servers and not idle:
            lack = ", and the files of --database have no server" * bool(database.row_counts)
            raise InputError(
                f"saved client output has no times{lack}; give --database the output of "
                "--print-query --history DAYS, or read the API with --cloud",
                "--history",
            )
        self._snapshot, self._rows, self._since, self._notes = snapshot, rows, since, Notes()
        self._records = _merged(snapshot, rows, self._notes)
        self.changed = {
            server.id: (server, life)
            for server, life in self._records
            if (life.ended or life.created) >= since and (life.launched or life.created >= since)
        }
        """The servers that become requests, in order of boot."""
        if len(self.changed) > limits.GUESTS:
            cause = f"{len(self.changed):,} servers are past the limit of {limits.GUESTS:,}"
            raise InputError(f"{cause}; ask for fewer days", "--history")
        first = min((life.created for _, life in self.changed.values()), default=since)
        self._origin = max(since, first.replace(microsecond=0))

    @property
    def end(self) -> float:
        """The time of the last boot or deletion. The saved rows may be older than the import."""
        times = (life.ended or life.created for _, life in self.changed.values())
        return self._seconds(max(times, default=self._origin))

    def notes(self) -> list[str]:
        """They are complete once the gaps are noted."""
        lines = *self._summary(), *self._notes.lines()
        return [n if isinstance(n, ScopedNote) else scopes.HISTORY.note(n) for n in lines]

    def groups(self) -> list[ServerGroup]:
        """Today's groups and the deleted ones that requests remember, each with all its members."""
        found = {group.id: group for group in self._snapshot.groups}
        members: dict[str, list[str]] = {}
        for server, _ in self.changed.values():
            if remembered := self._rows.requests.get(server.id, ("", None))[1]:
                found.setdefault(remembered.id, remembered)
            if server.group in found:
                members.setdefault(server.group, []).append(server.id)
            elif server.group:
                self._notes.add(
                    "the history has no group for servers whose group is deleted, since only "
                    "the API database keeps its policy (see --print-api-query)",
                    server.name,
                )
        return [replace(g, members=[*g.members, *members.get(g.id, ())]) for g in found.values()]

    def requests(
        self,
        flavors: Flavors,
        group_of: Mapping[str, str],
        live_names: Mapping[str, str],
        zones: Collection[str | None],
    ) -> Iterator[Json]:
        """`live_names` has the names of the running servers, and `zones` the zones of the hosts."""
        names = UniqueNames(live_names.values())
        pins = Counter(bool(s.pinned_zone) for s, _ in self._records if s.pinned_zone is not None)
        most_are_pinned = pins[True] >= pins[False]
        for server, life in self.changed.values():
            name = live_names.get(server.id) or names.unique(server.name, server.id[:8])
            flavor = flavors.of_request(server, self._rows.ports.get(server.id, ()))
            zone = server.pinned_zone or None
            if server.pinned_zone is None and len(zones) > 1:
                zone = server.zone if most_are_pinned and server.zone in zones else None
                self._note_assumed_zone(name, most_are_pinned)
            arrive = max(self._seconds(life.created), 0)
            depart = self._seconds(life.ended) if life.ended else None
            yield {
                "name": name,
                "flavor": flavor.name,
                "group": group_of.get(server.id),
                "availability_zone": zone,
                "project": server.project or "default",
                "image_properties": flavor.demand.image_properties,
                "boot_from_volume": server.boot_from_volume,
                "ports": flavor.ports,
                "arrive": arrive,
                "depart": depart if depart is None or depart > arrive else arrive + _SHORTEST_STAY,
            }

    def note_gaps(self, in_service: Collection[str], group_of: Mapping[str, str]) -> None:
        """Say, server by server, where the requests may differ from what Nova was asked."""
        add, boots = self._notes.add, {life.created for _, life in self.changed.values()}
        for server, life in self.changed.values():
            if life.created < self._since:
                add(
                    "servers that ran before the history begins, and left during it, arrive at "
                    "time 0, so a replay may put them on other hosts",
                    server.name,
                )
            if not life.launched and server.status != "BUILD":
                add(
                    "boots that failed, for want of a host or for any other cause, are requests "
                    "that stay until their record was deleted",
                    server.name,
                )
            if server.hinted:
                text = "the history drops the forced hosts and scheduler hints of"
                add(text, server.name, scopes.of_hints(scopes.HISTORY))
            if server.status == "SHELVED_OFFLOADED":
                add("shelved servers depart when their record last changed", server.name)
            if server.status == "DELETED" and life.launched and not server.service_host:
                add("servers that were deleted while shelved stay until then", server.name)
            if life.ended in boots:
                add(
                    "Nova's times are whole seconds, so servers deleted in the second of a boot "
                    "are taken to have left before it",
                    server.name,
                )
            if life.launched and server.service_host and server.service_host not in in_service:
                add(
                    "servers of the history ran on hosts that are now gone, disabled or down, "
                    "and that take none in a replay",
                    server.service_host,
                )
            if server.status == "DELETED" and server.group is None and server.id not in group_of:
                add(
                    "Nova tells the group of a deleted server only until it is archived, and "
                    "only from microversion 2.100 or the API database (see --print-api-query), "
                    "so the history has no group for",
                    server.name,
                )
            if server.flavor_purged:
                add("purging has left only the sizes of the flavor of", server.name)
        names = {s.id: s.name for s in self._snapshot.servers}
        names |= {uuid: server.name for uuid, (server, _) in self.changed.items()}
        for uuid, kind in sorted({*self._snapshot.past_moves, *self._rows.moves}):
            if uuid in names:
                text = (
                    "resized servers have their last flavor throughout the history"
                    if kind == "resize"
                    else "the history has no moves, so a replay never migrates or evacuates"
                )
                add(text, names[uuid])

    def _summary(self) -> Iterator[str]:
        """What the times mean, and what the source cannot have shown."""
        yield (
            f"the history has {len(self.changed):,} requests, in seconds from "
            f"{self._origin:%Y-%m-%d %H:%M:%S} UTC; hosts and aggregates are as they are today"
        )
        if not self._rows.servers and self._snapshot.history is not None:
            yield (
                "the API hides servers that `nova-manage db archive_deleted_rows` has archived, "
                "and the resizes and SR-IOV ports of deleted ones; --database with the output "
                "of --print-query --history DAYS has them"
            )
        elif all(life.launched for _, life in self._records):
            yield "the history has no failed boot; Nova keeps those in the database of cell0"
        ends = (life.ended for s, life in self._records if s.status == "DELETED" and life.ended)
        oldest, cause = min(ends, default=None), "purged" if self._rows.servers else "archived"
        if oldest is None:
            yield f"no deleted server is on record; if they were {cause}, the history lacks them"
        elif oldest - self._since > timedelta(days=1):
            yield (
                f"the oldest deletion on record is of {oldest:%Y-%m-%d %H:%M} UTC; if earlier "
                f"ones were {cause}, the history shows too little demand before then"
            )

    def _note_assumed_zone(self, name: str, pinned: bool) -> None:
        taken = "the zone that they ran in" if pinned else "none, as most others did"
        self._notes.add(
            "Nova tells which zone a server asked for only until it is archived, and only from "
            "microversion 2.96 or the API database (see --print-api-query), so these are taken "
            f"to have asked for {taken}",
            name,
        )

    def _seconds(self, time: datetime) -> float:
        return (time - self._origin).total_seconds()


def _merged(
    snapshot: Snapshot, rows: HistoryRows, notes: Notes
) -> Sequence[tuple[NovaServer, Lifetime]]:
    """Each server once, in order of boot. The database has finer times, and the API the names."""
    found = {server.id: server for server in rows.records()}
    for listed in reversed(snapshot.history or snapshot.servers):
        if (stored := found.get(listed.id)) is None or listed.id not in rows.servers:
            found[listed.id] = listed
            continue
        # The rows are older than the API's reply, and only a deletion is final.
        if listed.lifetime and stored.lifetime and stored.status not in ("DELETED", listed.status):
            life = replace(listed.lifetime, created=stored.lifetime.created)
            stored = replace(stored, status=listed.status, lifetime=life)
        if stored.flavor_purged and listed.flavor:
            stored = replace(stored, flavor=listed.flavor, flavor_purged=False)
        found[listed.id] = replace(
            stored,
            name=listed.name,
            pinned_zone=listed.pinned_zone if stored.pinned_zone is None else stored.pinned_zone,
            group=listed.group if stored.group is None else stored.group,
            hinted=listed.hinted or stored.hinted,
        )
    found = {server.id: server for server in snapshot.servers if server.id not in found} | found
    found.pop(MARKER, None)  # The API lists it among the deleted servers.
    for server in found.values():
        if server.lifetime is None or server.flavor is None:
            notes.add("the history lacks servers whose record is missing or partial", server.name)
    timed = [(s, s.lifetime) for s in found.values() if s.lifetime and s.flavor]
    return sorted(timed, key=lambda record: record[1].created)
