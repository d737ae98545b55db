"""What the state of a server, and of its migration, means for its allocations.

A live migration, a cold migration and a resize hand the server's allocation on the source to the
migration's uuid, and claim the destination in the server's name. Success deletes the migration's
allocation, and a rollback hands it back. An evacuation holds both ends in the server's name, until
the source's nova-compute starts again. Nova changes the server's host only near the end of a move,
so a move that breaks off can leave the guest on a host that Nova does not record.
"""

from enum import Enum, auto


class ServerState(Enum):
    """How far the host that Nova records for a server can be trusted."""

    AT_REST = auto()
    """The guest is on that host, and should hold its flavor there and nothing elsewhere."""
    BUSY = auto()
    """It is as one at rest, but has a task in hand, so `heal_allocations` passes it over."""
    IN_TRANSIT = auto()
    """The guest may be on either end of a move, and may hold both."""
    IN_DOUBT = auto()
    """An operation failed, or its cell does not answer. The guest may run on another host."""
    GONE = auto()
    """There is no guest, and it should hold nothing."""


class MigrationState(Enum):
    """Where a migration has left the guest. A status means the same in each type that has it."""

    IN_FLIGHT = auto()
    """Both ends are held, and the guest may be on either."""
    UNCONFIRMED = auto()
    """The guest is on the destination. The source stays held, so that it can be reverted."""
    ARRIVED = auto()
    """The guest is on the destination, and nothing should be held of the source."""
    UNDONE = auto()
    """The guest is on the source, and nothing should be held of the destination."""
    FAILED = auto()
    """Nova may have given up before or after the guest moved, and may have freed neither end."""

    @property
    def ended(self) -> bool:
        return self not in (MigrationState.IN_FLIGHT, MigrationState.UNCONFIRMED)


_SERVER_STATUSES = {
    # A shelved server keeps its allocation until it is offloaded, and a soft-deleted one until it
    # is reclaimed.
    ServerState.AT_REST: "ACTIVE PAUSED RESCUE SHELVED SHUTOFF SOFT_DELETED SUSPENDED",
    ServerState.BUSY: "HARD_REBOOT PASSWORD REBOOT",
    # An evacuation shows as REBUILD.
    ServerState.IN_TRANSIT: "BUILD MIGRATING REBUILD RESIZE REVERT_RESIZE VERIFY_RESIZE",
    ServerState.IN_DOUBT: "ERROR UNKNOWN",
    ServerState.GONE: "DELETED SHELVED_OFFLOADED",
}
_MIGRATION_STATUSES = {
    MigrationState.IN_FLIGHT: "accepted queued preparing running "
    "pre-migrating migrating post-migrating confirming reverting",
    MigrationState.UNCONFIRMED: "finished",
    # An evacuation is `done` once the guest runs, and `completed` once its source has cleaned up.
    MigrationState.ARRIVED: "completed confirmed done",
    MigrationState.UNDONE: "cancelled reverted",
    MigrationState.FAILED: "error failed",
}
_OF_SERVER = {s: state for state, statuses in _SERVER_STATUSES.items() for s in statuses.split()}
_OF_MIGRATION = {s: state for state, listed in _MIGRATION_STATUSES.items() for s in listed.split()}
_TYPE_NAMES = {
    "live-migration": "live migration",
    "migration": "cold migration",
    "resize": "resize",
    "evacuation": "evacuation",
}

AWAITS_CONFIRMATION = "VERIFY_RESIZE"
"""The only status of a server in which Nova confirms a resize or a cold migration."""


def server_state(status: str | None) -> ServerState:
    """A server with no status is at rest, and one with a status that is not known is in doubt."""
    return _OF_SERVER.get((status or "ACTIVE").upper(), ServerState.IN_DOUBT)


def migration_state(status: str | None) -> MigrationState:
    """As in Nova, a migration is in flight unless its status is known to say otherwise."""
    return _OF_MIGRATION.get((status or "").lower(), MigrationState.IN_FLIGHT)


def migration_noun(migration_type: str | None) -> str:
    return _TYPE_NAMES.get(migration_type or "", "migration")


def starts_guest_first(migration_type: str | None) -> bool:
    """Whether the guest may run on the destination while Nova still records the source.

    Only a cold migration and a resize change the record first.
    """
    return migration_type not in ("migration", "resize")


def may_have_guest(status: str, has_host: bool) -> bool:
    """Whether a guest may run, or be about to. One that is being unshelved has a host again."""
    if status.upper() == "DELETED":
        return False
    return has_host or status.upper() not in ("ERROR", "SHELVED_OFFLOADED")
