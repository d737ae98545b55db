"""A query's offers on one layout as a table, from which candidates are counted and chosen.

Most queries fall into runs of like parts that share no inventory with another run. Each run can
then be served on its own, and no search is needed.
"""

from collections.abc import Iterator, Mapping, Sequence

from instances.model.hardware import Provider
from solvers.greedy.nova.arrays import OfferRow
from solvers.greedy.nova.query import Query, QueryStep
from solvers.greedy.nova.state import Layout

MOST_PARTS = 32  # A longer run is left to the search.
_MOST_CHOICES = 2**62  # So is a query with more choices than one number can hold.
NO_OFFER = (OfferRow(parts=1, most=0),)

SharedSlots = Mapping[tuple[Provider, str], int]


def offer_rows(
    query: Query, steps: Sequence[QueryStep], layout: Layout, shared: SharedSlots
) -> Sequence[OfferRow]:
    """There are none if only a search can find the candidates."""
    runs = [step for step in steps if not step.repeats]
    if not runs or not all(run.offers for run in runs):
        return NO_OFFER
    if query.required:
        unnamed = [run.offers for run in runs if not run.part.named]
        if not unnamed or any(len(offers) > 1 for offers in unnamed):
            return ()
        if query.required.difference(*(offer.provider.traits for [offer] in unnamed)):
            return NO_OFFER
    if not _independent(query, runs) or any(o.one_by_one for run in runs for o in run.offers):
        return ()
    rows, choices = [], 1
    for run in runs:
        for most, slot, is_own, amount, ends_run in _offers(run, query.isolate, layout, shared):
            place_value = choices if len(run.offers) > 1 else 0
            rows.append(OfferRow(run.left, most, slot, is_own, amount, ends_run, place_value))
            choices += place_value * most
    return rows if choices < _MOST_CHOICES else ()


def _independent(query: Query, runs: Sequence[QueryStep]) -> bool:
    offers = [(run, offer) for run in runs for offer in run.offers]
    taken: list[object] = [slot for _, offer in offers for slot, _ in offer.amounts]
    if query.isolate:
        taken += [offer.provider for run, offer in offers if run.part.named]
    return len(set(taken)) == len(taken) and all(
        run.left <= MOST_PARTS and 1 in (len(run.offers), len(run.part.resources)) for run in runs
    )


def _offers(
    run: QueryStep, isolate: bool, layout: Layout, shared: SharedSlots
) -> Iterator[tuple[int, int, bool, int, bool]]:
    """A lone offer of several classes becomes a run for each class."""
    parts = 1 if isolate and run.part.named else run.left
    for offer in run.offers:
        for slot, amount in offer.amounts:
            provider, resource, inventory = layout.slots[slot]
            most, last = min(parts, inventory.max_unit // amount), offer is run.offers[-1]
            if provider.shared:
                yield most, shared[provider, resource], False, amount, last
            else:
                yield most, slot, True, amount, last
