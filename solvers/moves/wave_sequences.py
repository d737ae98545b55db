"""Adds waves to the search of every sequence of moves. It settles tiny clouds."""

from collections.abc import Iterator
from itertools import combinations

from instances.model.ha import fails_back
from solvers.budget import Budget
from solvers.moves.assignment import Assignment
from solvers.moves.draining import WaveSteps, by_zone, fewest_waves
from solvers.moves.problem import MoveProblem
from solvers.moves.sequences import Cost, SearchNode, SequenceSearch, is_searchable

_MOST_STATES = 250_000  # Of assignments times sets of upgraded hosts. More take too long to visit.


def is_tiny(problem: MoveProblem) -> bool:
    """Moves come before their wave is chosen here, so HA's failback cannot be followed."""
    hosts = len(problem.room)
    if any(map(fails_back, problem.servers)):
        return False
    return is_searchable(problem) and 2**hosts * hosts ** len(problem.servers) <= _MOST_STATES


def search_waves(
    today: Assignment, size: int, below: Cost, budget: Budget, only_full: bool = False
) -> tuple[list[WaveSteps] | None, bool]:
    """The best plan that costs less than `below`, if any, and whether the search finished.

    A cost is the stopped guests, the waves and the weight of the moves.
    """
    problem = today.problem

    def waiting(node: SearchNode) -> list[int]:
        return [host for host in range(len(today.free)) if host not in node.drained]

    def least(node: SearchNode) -> Cost:
        """Unless more guests are stopped, all on the waiting hosts must move."""
        hosts, stopped = waiting(node), sum(len(wave.stopped) for wave in node.waves)
        waves = len(node.waves) + fewest_waves(problem, hosts, size)
        return stopped, waves, node.weight + int(problem.weight[node.state.on_any(hosts)].sum())

    def next_waves(node: SearchNode) -> Iterator[SearchNode]:
        for zone in by_zone(problem, waiting(node)):
            for taken in {size, len(zone) % size} - {0} if only_full else range(1, size + 1):
                for hosts in combinations(zone, taken):
                    left = [guest for host in hosts for guest in node.state.on(host)]
                    waves = [*node.waves, WaveSteps(list(hosts), node.steps, left)]
                    yield node._replace(steps=[], waves=waves, drained=node.drained.union(hosts))

    search = SequenceSearch(today, least, next_waves)
    for node, _ in search.visit(below, budget):
        if not waiting(node):
            return node.waves, True
    return None, search.exhausted
