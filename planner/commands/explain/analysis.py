"""`planner.explain`, which answers from a replay, from a log, or from both."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

from instances.errors import InputError, located
from instances.model.cloud import Cloud
from planner.boot_options import BootOptions, ImageProperties, Ports
from planner.commands.explain.question import Inquiry, replay_of
from planner.commands.explain.replaying import explain_replay
from planner.commands.explain.report import BatchConflict, Explanation
from planner.policies.lookup import PolicySpec, policy_for
from planner.report.words import counted
from planner.run import run, start_budget
from planner.sources import InstanceSource, load, load_running
from solvers import Budget

LogFile = str | PathLike[str]


def explain(
    instance: InstanceSource | None = None,
    *,
    flavor: str | None = None,
    request: str | None = None,
    count: int | None = None,
    group: str | None = None,
    zone: str | None = None,
    project: str | None = None,
    boot_from_volume: bool | None = None,
    image_properties: ImageProperties | None = None,
    ports: Ports = (),
    server: str | None = None,
    migrate: bool = False,
    evacuate: bool = False,
    resize: str | None = None,
    policy: PolicySpec | None = None,
    release: str | None = None,
    log: LogFile | Iterable[LogFile] = (),
    request_id: str | None = None,
    time_limit: float = 20,
    seed: int = 0,
) -> Explanation:
    """Why new guests of a flavor, one request, or the whole batch land or find no host.

    A running `server` is asked about with one of `migrate`, `evacuate` and `resize`, a flavor.
    A `log` needs no instance. If time runs out, the answer says what is missing.
    """
    budget = start_budget(time_limit, None, seed)
    boot = BootOptions.parse(boot_from_volume, image_properties, ports)
    question = Inquiry(
        flavor, request, count, group, zone, project, boot, server, migrate, evacuate, resize
    )
    logs = [log] if isinstance(log, str | PathLike) else list(log)
    if request_id is not None and not logs:
        raise InputError("a request id picks lines of a log, so it needs a log")
    if instance is None and not (logs and question.is_batch):
        raise InputError("give an instance, or a log alone")
    replays_requests = request is not None or (question.is_batch and not logs)
    cloud = None if instance is None else (load if replays_requests else load_running)(instance)
    chosen = policy_for(cloud, policy, release)

    def answer(cloud: Cloud, question: Inquiry) -> Explanation:
        with located(file=cloud.source):
            replay = replay_of(cloud, question, chosen)
            report = explain_replay(replay, chosen, budget, question.is_batch)
        if question.flavor is not None:
            assumed = question.boot.assumptions(cloud, [question.flavor])
            report = replace(report, caveats=(*assumed, *report.caveats))
        if report.doubt:
            return replace(report, fits=None, cannot_help=())
        if question.is_batch and report.rejected:
            return replace(report, conflict=_conflict(cloud.under(chosen.rules), budget))
        return report

    if logs or cloud is None:
        from planner.commands.explain.logged import explain_logs

        return run(budget, lambda: explain_logs(logs, request_id, cloud, question, answer))
    return run(budget, lambda: answer(cloud, question))


def _conflict(cloud: Cloud, budget: Budget) -> BatchConflict:
    """Whether any packing would take the whole batch, and if none would, what conflicts."""
    from solvers import minimal_conflict  # OR-Tools is slow to load

    found = minimal_conflict(cloud, cloud.requests, budget)
    if found is None:
        return BatchConflict(
            "Another packing takes them all, as far as the rules are modelled: the policy's "
            "choices are the cause. `planner solve` shows that packing."
        )
    if not found.proven:
        return BatchConflict("Time ran out before the batch was placed or shown not to fit.")
    count = len(found.requests)
    what = f"these {counted(count, 'request')} together" if count > 1 else "this request"
    least = "Nothing here can be left out." if found.minimal else "A smaller set may exist."
    summary = f"Proven: no packing takes {what}. {least}"
    return BatchConflict(summary, found.requests, found.limits, True, found.minimal)
