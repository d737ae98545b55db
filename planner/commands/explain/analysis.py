"""`planner.explain`."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

from instances.errors import InputError, located
from instances.model.cloud import Cloud
from instances.nova.releases import find_release
from planner.commands.explain.batch import conflict_in
from planner.commands.explain.question import Question, replay_of
from planner.commands.explain.replaying import explain_replay
from planner.commands.explain.report import Explanation
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import start_budget
from planner.sources import InstanceSource, load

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
    policy: PolicySpec = "nova",
    release: str | None = None,
    log: LogFile | Iterable[LogFile] = (),
    request_id: str | None = None,
    time_limit: float = 20,
    seed: int = 0,
) -> Explanation:
    """Why new guests of a flavor, one request, or the whole batch land or find no host.

    `time_limit` bounds the search for fixes and a batch's conflict. A `log` needs no instance.
    """
    budget = start_budget(time_limit, None, seed)
    question, known = Question(flavor, request, count, group, zone, project), find_release(release)
    logs = [log] if isinstance(log, str | PathLike) else list(log)
    if request_id is not None and not logs:
        raise InputError("a request id picks lines of a log, so it needs a log")
    if instance is None and not (logs and question.is_batch):
        raise InputError("give an instance, or a log alone")
    chosen, cloud = find_policy(policy), None if instance is None else load(instance)

    def answer(cloud: Cloud, question: Question) -> Explanation:
        for_fixes = budget.part(0.5 if question.is_batch else 1)  # the rest is for the conflict
        with located(file=cloud.source):
            return explain_replay(replay_of(cloud, question), chosen, known, for_fixes)

    if logs or cloud is None:
        from planner.commands.explain.logged import explain_logs

        return explain_logs(logs, request_id, cloud, question, answer)
    report = answer(cloud, question)
    if question.is_batch and report.rejected:
        return replace(report, conflict=conflict_in(cloud.under(chosen.rules), budget))
    return report
