"""The opening sentences of `planner tune`, and the words for its candidates."""

from collections import Counter
from collections.abc import Iterator

from instances.nova.options import text_of
from planner.commands.tune.cures import Changes, Cure
from planner.commands.tune.report import CandidateCure, PairedTest, TuningReport
from planner.commands.tune.reserving import FLAVOR_KEY
from planner.questions.load_view import time_share
from planner.report.words import counted, objective_label

_OBJECTIONS = {
    "too_many_changes": "changes too many options",
    "overloads": "overloads hosts",
    "fatal_losses": "makes more host losses fatal",
    "unchecked": "has risks that there was no time to check",
}
_NAMED_CHANGES = 2


def finding(report: TuningReport) -> str:
    opening = [_keeping(report)] if report.advice is None else _advice(report, report.advice)
    return " ".join([*opening, *_load(report), *_folder(report)])


def labels(report: TuningReport) -> list[str]:
    """A label for each candidate. Candidates that share a name are numbered."""
    names, seen, found = (
        [one.cure.name.capitalize() for one in report.candidates],
        Counter[str](),
        [],
    )
    for name in names:
        seen[name] += 1
        found.append(f"{name} {seen[name]}" if names.count(name) > 1 else name)
    return found


def change_words(changes: Changes) -> list[str]:
    return [
        f"{name}: {text_of(change['before']) or 'none'} to {text_of(change['after']) or 'none'}"
        for name, change in changes.items()
    ]


def reserved_words(cure: Cure) -> str:
    return ", ".join(
        f"{counted(len(aggregate.hosts), 'host')} for {aggregate.metadata[FLAVOR_KEY]}"
        for aggregate in cure.aggregates
    )


def objection_words(candidate: CandidateCure) -> str:
    if candidate.objection in _OBJECTIONS:
        return _OBJECTIONS[candidate.objection]
    if candidate.test.mean_gain <= 0:
        return "gains nothing"
    return "within noise" if candidate.test.worse else "too few to tell"


def weigher_verdict(report: TuningReport, index: int) -> str:
    """For the folder's README, whose reader may not have seen the report."""
    weigher = report.candidates[index]
    evidence = f"Against the present settings, it was {_evidence(report, weigher.test)}."
    if weigher.objection:
        return f"**`planner tune` does not advise it ({objection_words(weigher)}).** {evidence}"
    advice = report.advice if weigher.cure.is_proposal else report.stock_advice
    if advice is None or advice == index:
        return f"`planner tune` advises it. {evidence}"
    return (
        f"**`planner tune` advises {_action(report.candidates[advice].cure)} instead.** {evidence}"
    )


def _action(cure: Cure) -> str:
    if cure.kind == "weigher":
        return f"the {'proposed' if cure.is_proposal else 'fitted'} weigher"
    if cure.kind == "aggregate":
        return f"reserving {reserved_words(cure)}"
    if len(cure.changes) > _NAMED_CHANGES:
        return f"changing {counted(len(cure.changes), 'option')}"
    values = (f"{name} = {text_of(new['after']) or 'none'}" for name, new in cure.changes.items())
    return f"setting {' and '.join(values)}"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _evidence(report: TuningReport, test: PairedTest) -> str:
    unit = "held-out order" if report.split == "order" else "later period"
    return (
        f"better in {test.better:,} of {counted(test.better + test.worse + test.same, unit)} "
        f"and worse in {test.worse:,} (sign test, p = {test.p_value:.2g})"
    )


def _advice(report: TuningReport, index: int) -> Iterator[str]:
    advice, share = report.candidates[index], report.share_removed
    ends = dict.fromkeys(f"{end:.0%}" for end in (share.low, share.high)) if share else ["some"]
    gain = f"{' to '.join(ends)} of the regret in {objective_label(report.objective).lower()}"
    yield _sentence(f"{_action(advice.cure)} removes {gain}")
    yield f"It is {_evidence(report, advice.test)}."
    if advice.with_same_guests and report.present_risk:
        now, then = (len(r.losses_not_survived or ()) for r in (report.present_risk, advice.risk))
        yield (
            f"The guests that it adds use up spare room, so fatal host losses go from {now:,} to "
            f"{then:,}; without those guests they do not rise."
        )
    followed = advice
    if advice.cure.is_proposal and report.stock_advice is None:
        yield "Stock Nova cannot run it, and nothing that it can run is advised."
    elif advice.cure.is_proposal and report.stock_advice is not None:
        followed = report.candidates[report.stock_advice]
        yield f"Stock Nova cannot run it; there the advice is {_action(followed.cure)}."
    if followed.cure.rests_on_local_disks:
        yield "The change to disk_weight_multiplier rests on local disks, and does nothing on Ceph."
    if barred := _barred(report.candidates[:index]):
        yield _sentence(
            f"{_action(barred.cure)} gains as much or more, but {objection_words(barred)}"
        )


def _barred(candidates: tuple[CandidateCure, ...]) -> CandidateCure | None:
    """The first candidate that gains beyond noise but is not advised."""
    return next((one for one in candidates if one.objection in _OBJECTIONS), None)


def _keeping(report: TuningReport) -> str:
    if barred := _barred(report.candidates):
        why = f"{_action(barred.cure)} has less regret, but {objection_words(barred)}"
        return f"Keep the present settings: {why}."
    keep = "Nothing beats the present settings beyond noise; keep them."
    if load := report.load:
        if not load.present:
            return "Keep the present settings: time ran out before the load was replayed."
        if load.ruled_out:
            keep = "Nothing that carries the load beats the present settings; keep them."
    if not report.complete:
        return "Tuning was cut short before any change proved better than the present settings."
    if not report.before.regret.high:
        what = objective_label(report.objective).lower()
        return f"{keep} They have no regret in {what} on the held-out arrivals."
    if report.candidates:
        return f"{keep} The best candidate is {_evidence(report, report.test)}."
    if not report.trials:
        return "No other settings were tried: the time limit left no room for a trial."
    if not report.tried_a_change:
        return "No other settings were tried: the first trial is of the present ones."
    return keep


def _load(report: TuningReport) -> Iterator[str]:
    if not (report.load and (present := report.load.present)):
        return
    barred = _barred(report.candidates)
    index = report.candidates.index(barred) if barred and not report.improved else report.advice
    if index is not None and (load := report.load.candidates[index].load):
        shares = load.later.running.share, present.later.running.share
        after, before = map(time_share, shares)
        subject = "the advice" if report.improved else "it"
        if any(shares):
            yield f"With {subject}, hosts are overloaded {after} of the time, against {before}."
        elif report.improved:
            yield "The advice overloads no host on the later days."
    if count := report.load.ruled_out:
        yield f"Ruled out for overloading hosts: {counted(count, 'other setting')}."


def _folder(report: TuningReport) -> Iterator[str]:
    if not report.folder or report.best_weigher is None:
        return
    weigher = report.candidates[report.best_weigher]
    holds = f"The folder {report.folder.path} holds {_action(weigher.cure)}"
    if report.best_weigher == report.advice:
        yield f"{holds}."
    elif weigher.objection:
        yield f"{holds}, which is not advised ({objection_words(weigher)})."
    else:
        yield f"{holds}, although the advice does as well."
