"""Every kind of finding. Scripts rely on the codes and severities, so they do not change."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "notice"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "notice")


class FindingKind(NamedTuple):
    """How grave the findings with one code are, and how they are headed."""

    severity: Severity
    title: str
    advice: str = ""
    if_suspected: Severity | None = None


KINDS = {
    "leaked-allocation": FindingKind("error", "Allocations that belong to no server"),
    "doubled-allocation": FindingKind(
        "error",
        "Servers charged on a host where they do not run",
        "Do not delete the whole allocation: that drops the server's own too.",
    ),
    "dead-host-allocation": FindingKind(
        "error",
        "Allocations left on hosts that are down",
        "After an evacuation, the source host clears them when its nova-compute starts again.",
    ),
    "unattributed-allocation": FindingKind(
        "warning",
        "Allocations whose owner may not have been imported",
        "The list of servers or of migrations is incomplete, so running servers may hold these. "
        "Leave them, and import again.",
    ),
    "misplaced-allocation": FindingKind(
        "error",
        "Servers whose guest may not be on the host that Nova records",
        "Leave the allocation, and do not heal the server. A hard reboot could start a second "
        "guest on the host that Nova records. Find the guest first. If it is on the other host, "
        "Nova's record of the server is what must be corrected.",
        if_suspected="warning",
    ),
    "covering-allocation": FindingKind(
        "warning",
        "Allocations that may stand in for a running guest",
        "Leave them until the server is at rest and holds its own allocation where it runs.",
    ),
    "stalled-migration": FindingKind(
        "warning",
        "Migrations that never ended",
        "They hold both ends, and the guest may be on either. Find it before you release anything.",
    ),
    "unconfirmed-resize": FindingKind(
        "notice",
        "Resizes and cold migrations that await confirmation",
        "Each holds its source until it is confirmed or reverted. Ask the server's owner first.",
    ),
    "missing-allocation": FindingKind(
        "error",
        "Servers with no allocation",
        "Placement counts their resources as free, and will hand them out again.",
    ),
    "wrong-allocation": FindingKind("warning", "Allocations that differ from the server's flavor"),
    "servers-on-dead-host": FindingKind("warning", "Servers on hosts that are down"),
    "over-capacity": FindingKind(
        "warning",
        "Hosts over capacity",
        "Their guests keep running, but they take no more of that resource.",
    ),
    "broken-group": FindingKind("error", "Server groups whose policy is broken"),
    "impossible-flavor": FindingKind(
        "error",
        "Flavors that no host can take, even when empty",
        "Deleting guests cannot help. `planner explain --flavor NAME` looks for fixes.",
    ),
    "invalid-flavor": FindingKind("error", "Flavors that Nova refuses"),
    "volume-only-flavor": FindingKind("notice", "Flavors that fit only when booted from a volume"),
    "unmatched-extra-spec": FindingKind(
        "error", "Extra specs that match no aggregate", if_suspected="warning"
    ),
    "missing-filter": FindingKind("warning", "Filters that this cloud needs and does not enable"),
    "removed-filter": FindingKind("error", "Filters that stop the scheduler from starting"),
    "unavailable-filter": FindingKind("error", "Filters that available_filters hides"),
    "ignored-option": FindingKind("warning", "Options that Nova ignores"),
    "dead-metadata": FindingKind(
        "warning", "Aggregate metadata and extra specs that nothing reads"
    ),
    "not-modelled": FindingKind(
        "notice",
        "Configuration that the replay does not follow",
        "A flavor that fits here may still be refused by it.",
    ),
    "stacking-weigher": FindingKind("warning", "Weighers that stack new guests on few hosts"),
    "packing-weighers": FindingKind(
        "notice", "Weighers that are set to fill one host after another"
    ),
    "failed-builds": FindingKind(
        "warning",
        "Hosts held back by failed builds",
        "The count stays until a build succeeds there or its nova-compute restarts.",
    ),
    "placement-limit": FindingKind(
        "warning",
        "max_placement_results hides hosts from the filters",
        "A boot can fail although a host that was left out would take it.",
    ),
    "candidate-explosion": FindingKind("warning", "Flavors for which Placement is slow to answer"),
    "slow-setting": FindingKind("notice", "Settings that slow scheduling"),
}
