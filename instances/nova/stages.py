"""The stages, besides the filters, at which a request can end in a log or in a replay."""

PREFILTER, PLACEMENT, CLAIM, PRECHECK = "prefilter", "placement", "claim", "pre-check"
DESTINATION, NO_HOSTS, UNMAPPED = "destination", "no-hosts", "unmapped-host"
PLACEMENT_ERROR, FILTERS_OR_CLAIM = "placement-error", "filters-or-claim"
RETRIES, SELECTED, UNKNOWN = "retries", "selected", "unknown"
SOURCE_HOST = "source host"
"""The stage at which a server that moves is kept off its own host."""

MEANINGS = {
    PREFILTER: "Nova refused the request before it asked Placement",
    PLACEMENT: "Placement returned no candidates, so no filter ran",
    PLACEMENT_ERROR: "the call to Placement failed, which is no lack of room",
    CLAIM: "hosts passed the filters, and Placement refused the claim on each",
    RETRIES: "a host was chosen and every build failed; the compute logs say why",
    FILTERS_OR_CLAIM: "the filters or the claims failed; the scheduler's log says which",
    SOURCE_HOST: "no filter ran, so the only host that Placement offered was the source",
    PRECHECK: "the scheduler's choices failed the checks of a live migration, and none was left",
    DESTINATION: "the host that was asked for by name cannot be used",
    NO_HOSTS: "the filters were given no hosts and removed none; "
    "look for a host that is not mapped to a cell, or a cell that is disabled or down",
    UNMAPPED: "the chosen host is not mapped to any cell",
    SELECTED: "the scheduler chose a host",
    UNKNOWN: "these lines do not say how the request ended",
}
