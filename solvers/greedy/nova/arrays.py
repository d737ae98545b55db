"""The arrays that `decisions.py` works on, and the numbers of their rows and columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

BLOCK = 32
"""This many neighbouring hosts make a block, which is skipped if its bounds rule them all out."""

# The rows of `Hosts.figures`. Blocks have bounds on the first BOUNDED of them.
FREE_RAM_MB, FREE_DISK_MB, FREE_VCPUS, GUESTS, FAILED_BUILDS, FEW_DEVICES, HYPERVISOR = range(7)
FREE_DEVICES, PINNABLE, VCPU_LIMIT, VCPUS_USED, REPORTS = range(7, 12)
BOUNDED, FIGURES = 9, 12


class Hosts(NamedTuple):
    """What changes as guests come and go."""

    free: Ints
    """What is free in each shared slot, and then in the own slots of host after host."""
    first_slot: Ints
    layout_of: Ints
    present: Mask
    """False for a host that has been excluded."""
    versions: Ints
    """Each change to a host gives it a number that no copy has used, so copies share caches."""
    last_version: Ints
    """One number, which all copies share."""
    figures: Floats
    """By figure and host. PINNABLE is the most free dedicated CPUs in any one cell. REPORTS is
    how often the host has told the scheduler that a guest came or went."""
    lowest: Floats
    highest: Floats
    """Both are by figure and block."""
    outdated: Mask
    """The blocks that have changed since `lowest` and `highest` were found."""


class OfferRow(NamedTuple):
    """One provider's offer to a run of like parts of a query."""

    parts: int
    most: int
    """How many of the parts it may take, whatever is free."""
    slot: int = 0
    """Among the host's own slots, or among all the shared ones."""
    is_own: bool = True
    amount: int = 1
    ends_run: bool = True
    """Whether it is the run's last offer."""
    place_value: int = 0
    """A choice of providers is one number. This offer's digit in it is how many parts it takes.

    It is 0 for a run's only offer, which takes them all.
    """


PARTS, MOST, SLOT, IS_OWN, AMOUNT, ENDS_RUN, PLACE_VALUE = range(len(OfferRow._fields))


class KindRow(NamedTuple):
    """What like requests ask for."""

    query: int
    fallback: int
    """Both are rows of `Tables.first_offer`. They are the same if there is no second query."""
    allowed: int
    listable: int
    """Both are rows of `Tables.masks`: who could ever take it, and who Placement may list."""
    most_listed: int
    """Placement's answer never has more candidates."""
    uses_shared: bool
    """Whether it draws on shared providers, which change without the host."""
    ram_mb: int
    disk_mb: int
    vcpus: int
    needs_pinnable: int
    needs_devices: int
    """A host with less than either is sure to fail the NUMA or PCI filter."""


QUERY, FALLBACK, ALLOWED, LISTABLE, MOST_LISTED, USES_SHARED = range(6)
RAM_MB, DISK_MB, VCPUS, NEEDS_PINNABLE, NEEDS_DEVICES = range(6, len(KindRow._fields))


class Tables(NamedTuple):
    """What is known of the requests met so far. Rows are only added, so forks share them."""

    kinds: Ints
    offers: Ints
    first_offer: Ints
    """By query and layout. A layout has no offers here if only a search finds its candidates."""
    masks: Mask
    open_blocks: Mask
    """For each of the masks, the blocks in which it has any host."""
    guest_limits: Floats
    too_full: Ints
    """By query and host: the version and the query for which a host last had no candidate.

    Its number of rows is a power of two, and queries share them.
    """
    ways: Floats
    """Scratch space for counting candidates."""


class Searches(NamedTuple):
    """The hosts on which Python has searched for one demand's fit. Both are empty if none is."""

    versions: Ints
    fits: Mask


class Weighers(NamedTuple):
    """The weighers that read a figure of the hosts, in Nova's order, and their latest results."""

    figure: Ints
    from_zero: Mask
    multipliers: Floats
    """By weigher and host."""
    highest_multipliers: Floats
    """By weigher and block."""
    least: Floats
    span: Floats
    """A figure is scaled from `least` by `span`. A weigher whose span is 0 has no say."""
    weights: Floats
    bounds: Floats
    """No host of the block weighs more."""
    decisive: Ints
    """For each weigher the two hosts that set its scale, or -1, and then the best hosts."""


# The columns of a batch of events. ARRIVAL is the row with the guest's HOST and CHOICE, or -1 if
# this event is an arrival. KIND and HOST are -1 where the guest is left to Python.
KIND, ARRIVAL, DRAW, HOST, CHOICE = range(5)
EVENT_COLUMNS = 5
