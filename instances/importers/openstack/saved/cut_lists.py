"""Which saved lists may lack entries. Nova ends each reply at its `max_limit`, and says nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence

from instances.formats.schema import NovaList
from instances.importers.openstack import scopes
from instances.importers.openstack.saved.folder import Folder
from instances.importers.openstack.saved.rows import OutputRow

DEFAULT_MAX_LIMIT = 1000

# Each kind of output that Nova cuts: its name in an instance, and what a cut does.
_LISTS: dict[str, tuple[NovaList, str]] = {
    "server": ("servers", "some usage may belong to servers that are missing here"),
    "migration": ("migrations", "some usage may belong to moves in flight"),
    "group": ("server_groups", "some servers may be in groups that are missing here"),
    "hypervisor": ("hypervisors", "the versions of some hosts may be unknown"),
    "flavor": ("flavors", "some flavors may be missing"),
}
_SCOPES = {"server": scopes.SERVERS, "group": scopes.GROUPS, "migration": scopes.REMARK}


def cut_lists(
    saved: Folder, things: Mapping[str, Sequence[OutputRow]], limit: int
) -> dict[NovaList, str]:
    """The lists that cannot be trusted, each with a note. `things` has each thing once."""
    notes = {}
    for kind, (name, effect) in _LISTS.items():
        count = len(things.get(kind, saved.rows[kind]))
        if saved.unfinished & {f"{kind}s", f"soft-deleted-{kind}s"}:
            reason = "the script could not read it to its end"
        elif 0 in saved.lengths[kind] or f"empty-{kind}s" in saved.unfinished:
            continue  # an empty page follows the last one, or each server has named its group
        elif limit in saved.lengths[kind] and count % limit == 0:
            reason = f"it ends exactly at Nova's max_limit of {limit:,}"
        elif kind == "server" and count and _hypervisors_count_more(things):
            reason = "the hypervisors count more servers than it has"
        else:
            continue
        note = (
            f"the list of {name.replace('_', ' ')} may be cut short, since {reason}, so {effect}; "
            "import from the API, or save it again with the script of --print-script"
        )
        notes[name] = _SCOPES[kind].note(note) if kind in _SCOPES else note
    return notes


def _hypervisors_count_more(things: Mapping[str, Sequence[OutputRow]]) -> bool:
    """This shows a cut where the limit is not known. A host that is down has a stale count."""
    listed = Counter(row.text("Host") for row in things["server"])
    alive = [row for row in things["hypervisor"] if row.choice("State", "up", "down")]
    counted = sum(row.whole("running_vms", 0) for row in alive)
    return counted > sum(listed[row.text("Hypervisor Hostname")] for row in alive)
