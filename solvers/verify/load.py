"""Checks each move against the ceilings on measured load, in every interval of the series."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from instances.formats.fields import exact
from instances.formats.plan import Ceilings, Move
from instances.formats.result import Violation
from instances.model.cloud import Cloud
from instances.model.measurements import RESOURCES, Load, Resource, physical
from solvers.verify.limits import BrokenRule

_WORDS = {"cpu": "CPUs", "memory": "memory"}


class MovingLoad:
    """The hosts' measured load between two moves."""

    def __init__(self, cloud: Cloud, ceilings: Ceilings) -> None:
        self._cloud, self._ceilings = cloud, ceilings
        self._servers = {server.name: server for server in cloud.servers}
        self._loads: dict[tuple[str, Resource], Load] = {}
        self._limited = [name for name in RESOURCES if cloud.measured and getattr(ceilings, name)]

    def move(self, move: Move) -> None:
        """The move must be valid in all else."""
        for resource in self._limited:
            assert self._cloud.measured
            use = self._cloud.measured.use(self._servers[move.server], resource)
            self._loads[move.source, resource] = self._load(move.source, resource) - use
            load = self._loads[move.target, resource] = self._load(move.target, resource) + use
            if excess := self._excess(move.target, resource, load * (use > 0)):
                raise BrokenRule("load", excess)

    def unrelieved(self, hosts: Iterable[str]) -> Iterator[Violation]:
        """Each of these hosts must now be under the ceilings."""
        for host in hosts:
            if host not in self._cloud.host_named:
                yield Violation(None, "unknown-host", f"no host is named {host!r}")
            elif not self._limited:
                lack = "the plan has no ceiling" if self._cloud.measured else "no load is measured"
                yield Violation(None, "relieved", f"{host} is said to be relieved, but {lack}")
            else:
                for resource in self._limited:
                    if excess := self._excess(host, resource, self._load(host, resource)):
                        yield Violation(None, "relieved", f"{host} is not relieved: {excess}")

    def _load(self, host: str, resource: Resource) -> Load:
        assert self._cloud.measured
        if (host, resource) in self._loads:
            return self._loads[host, resource]
        return self._cloud.measured.total(self._cloud.servers_on(host), resource)

    def _excess(self, host: str, resource: Resource, load: Load) -> str:
        """When and how far the load is past the host's ceiling. It is empty if it never is."""
        assert self._cloud.measured
        ceiling = getattr(self._ceilings, resource)
        has = physical(self._cloud.host_named[host], resource)
        if int(load.max()) <= exact(ceiling) * has:
            return ""
        when = datetime.fromtimestamp(self._cloud.measured.times[load.argmax()], UTC)
        return (
            f"at {when:%Y-%m-%d %H:%M} UTC its guests would have used "
            f"{load.max() / (has or 1):.1%} of its {_WORDS[resource]}, "
            f"past the ceiling of {ceiling:.0%}"
        )
