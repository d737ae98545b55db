"""Checks each move against the ceilings on measured load, in every interval of the series."""

from datetime import UTC, datetime

from instances.formats.fields import exact
from instances.formats.plan import Ceilings, Move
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

    def move(self, move: Move) -> None:
        """The move must be valid in all else."""
        cloud = self._cloud
        for resource in RESOURCES:
            if not (cloud.measured and (ceiling := getattr(self._ceilings, resource))):
                continue
            for host in (move.source, move.target):
                if (host, resource) not in self._loads:
                    self._loads[host, resource] = cloud.measured.total(
                        cloud.servers_on(host), resource
                    )
            use = cloud.measured.use(self._servers[move.server], resource)
            self._loads[move.source, resource] -= use
            self._loads[move.target, resource] += use
            load = self._loads[move.target, resource] * (use > 0)
            has = physical(cloud.host_named[move.target], resource)
            if int(load.max()) > exact(ceiling) * has:
                when = datetime.fromtimestamp(cloud.measured.times[load.argmax()], UTC)
                raise BrokenRule(
                    "load",
                    f"at {when:%Y-%m-%d %H:%M} UTC its guests would have used "
                    f"{load.max() / (has or 1):.1%} of its {_WORDS[resource]}, "
                    f"past the ceiling of {ceiling:.0%}",
                )
