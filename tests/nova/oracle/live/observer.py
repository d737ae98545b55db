"""Fixes the orders that Nova leaves open, and takes notes of each decision."""

import inspect
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from unittest import mock

from nova import exception, utils
from nova.compute.manager import ComputeManager
from nova.compute.resource_tracker import ResourceTracker
from nova.scheduler.client.report import SchedulerReportClient

from tests.nova.oracle.live.deployment import Deployment
from tests.nova.oracle.live.document import Json


class Observer(Deployment):
    def __init__(self, instance: Json, conf: Path | None) -> None:
        super().__init__(instance, conf)
        self.builds: list[Any] = []
        self.step: Json = {}
        self.refusal: str | None = None

    def after(self, owner: Any, name: str, hook: Callable[..., Any]) -> None:
        """Pass what owner.name returns, and then its arguments, through a hook."""
        original = getattr(owner, name)
        patch = mock.patch.object(owner, name, lambda *a, **k: hook(original(*a, **k), *a))
        patch.start()
        self.addCleanup(patch.stop)

    def candidate_rank(self, candidate: Json, query: Any) -> list[int]:
        """File positions of the providers: the unnamed group by class, then the named groups."""
        position = list(self.providers).index
        groups = query._rg_by_id
        named = [suffix for suffix in groups if suffix]
        own = query.suffixed_groups_from_flavor  # the others stand for PCI devices, in alias order
        serving = {s: candidate["mappings"][s][0] for s in sorted(named[:own]) + named[own:]}
        left = {p: Counter(held["resources"]) for p, held in candidate["allocations"].items()}
        for suffix, provider in serving.items():
            left[provider] -= Counter(groups[suffix].resources)
        unnamed = sorted((name, position(p)) for p, held in left.items() for name in held)
        return [place for _, place in unnamed] + [position(p) for p in serving.values()]

    def hand_over_summaries(self) -> None:
        """What a proposal of `tune --weigher` asks of Nova."""

        def with_summaries(states: Any, _context: Any, _spec: Any, summaries: Json) -> Any:
            for state in states:
                state.provider_summaries = {
                    provider: summary
                    for provider, summary in summaries.items()
                    if summary["root_provider_uuid"] == state.uuid
                }
                yield state

        self.after(self.scheduler.manager, "_get_all_host_states", with_summaries)

    def observe(self) -> None:
        def candidates(found: Any, _client: Any, _context: Any, query: Any) -> Any:
            self.step.setdefault("placement", [])
            if not found or found[0] is None:
                self.refusal = f"Placement refuses the query {query.to_querystring()}"
            elif len(found[0]) == query._limit:
                self.refusal = "Placement cut the candidates; raise max_placement_results"
            else:
                found[0].sort(key=lambda candidate: self.candidate_rank(candidate, query))
            return found

        def hosts(states: Any, *_: Any) -> Any:
            states = sorted(states, key=lambda state: list(self.machines).index(state.host))
            self.step["placement"] = [state.host for state in states]
            return iter(states)

        def filtered(name: str) -> Callable[..., Any]:
            def note(states: Any, *_: Any) -> Any:
                states = list(states)
                self.step["filters"][name] = [state.host for state in states]
                return states

            return note

        def weighed(ranking: Any, *_: Any) -> Any:
            self.step["weights"] = {entry.obj.host: entry.weight for entry in ranking}
            return ranking

        def building(future: Any, manager: Any, _kind: Any, task: str, *_: Any) -> Any:
            if task == "build_instance":
                self.step["attempts"].append(manager.host)
            self.builds.append(future)
            return future

        def spawn(task: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
            """Caracal starts a build as a green thread that nobody can wait for."""
            if getattr(task, "__name__", "") != "_locked_do_build_and_run_instance":
                return real_spawn(task, *args, **kwargs)
            future: Future[Any] = Future()
            building(
                future,
                inspect.getclosurevars(inspect.unwrap(task)).nonlocals["self"],
                None,
                "build_instance",
            )

            def build() -> None:
                try:
                    task(*args, **kwargs)
                finally:
                    future.set_result(None)

            return real_spawn(build)

        def claim(tracker: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return real_claim(tracker, *args, **kwargs)
            except exception.NovaException as error:
                reason = error.kwargs.get("reason", type(error).__name__)
                self.step["failed_claims"][tracker.host] = reason
                raise

        real_claim, real_spawn = ResourceTracker.instance_claim, getattr(utils, "spawn_n", None)
        self.stub_out("nova.compute.resource_tracker.ResourceTracker.instance_claim", claim)
        manager = self.scheduler.manager.host_manager
        self.after(SchedulerReportClient, "get_allocation_candidates", candidates)
        self.after(manager, "get_host_states_by_uuids", hosts)
        for host_filter in manager.enabled_filters:
            self.after(host_filter, "filter_all", filtered(type(host_filter).__name__))
        self.after(manager, "get_weighed_hosts", weighed)
        if hasattr(ComputeManager, "_start_recorded_task"):
            self.after(ComputeManager, "_start_recorded_task", building)
        else:
            self.stub_out("nova.utils.spawn_n", spawn)
