"""Fits the weigher to the training arrivals, in the time that there is."""

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from planner.commands.tune.cures import Cure, changes_to
from planner.commands.tune.weigher_words import kept_room_words
from solvers import Budget, NovaPolicy, WeigherFitter, has_time

_MOST_SECONDS = 120  # For each of the two weighers.
_SECONDS_TO_COMPILE = 20


def fit_weighers(
    training: Cloud, present: NovaPolicy, budget: Budget
) -> tuple[list[Cure], list[Caveat]]:
    """The weigher that stock Nova can run, and the proposal if guests ask for child providers."""
    in_time = budget.remaining and has_time(budget, training, passes=2)
    if not (in_time and (budget.remaining > _SECONDS_TO_COMPILE or WeigherFitter.prepare())):
        return [], [Caveat("no time was left to fit a weigher")]
    budget.announce("fitting the weigher")
    fitter, cures, caveats = WeigherFitter(training, present), [], []
    # The one that stock Nova can run may take two thirds of the time.
    for providers, turn in budget.each([False, True] if fitter.has_proposal else [False], shares=2):
        what = "the proposed weigher" if providers else "the weigher"
        fitted = fitter.fit(turn.part(most=_MOST_SECONDS), providers) if turn.remaining else None
        if not (fitted and fitted.replays):
            caveats.append(Caveat(f"no time was left to fit {what}"))
            continue
        if not fitted.complete:
            done = f"after {fitted.replays:,} quick replays"
            caveats.append(Caveat(f"the time limit cut the fit of {what} short, {done}"))
        changes, words = changes_to(fitted.policy, present), tuple(kept_room_words(fitted.policy))
        cures.append(
            Cure("weigher", fitted.policy, changes, (), fitted.is_proposal, keeps_room_for=words)
        )
    return cures, caveats
