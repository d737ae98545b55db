"""From a flow in a class graph to moves of named servers, in the ways that the policy chooses."""

from collections import Counter, defaultdict, deque

import numpy as np

from solvers.budget import Budget
from solvers.model.modes import Way
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.class_graph import Arcs, ClassGraph, FlowCounts
from solvers.moves.problem import NOWHERE

_Residents = dict[int, Way | None]


def policy_arcs(graph: ClassGraph, budget: Budget) -> Arcs:
    """The arcs that the policy takes. It is asked about one example of each state.

    Members of a hard affinity group cannot move one by one, and so get none.
    """
    today, arcs, problem = graph.today, graph.arcs, graph.today.problem
    examples: dict[int, tuple[int, _Residents]] = {}
    for state, exit_ in np.column_stack(np.unique(graph.exit_state, return_index=True)).tolist():
        host, leavers = graph.classes[graph.exit_class[exit_]].hosts[0], graph.leavers(exit_)
        examples[state] = host, dict.fromkeys(g for g in today.on(host) if g not in leavers)
    choices = defaultdict[int, defaultdict[int, list[int]]](lambda: defaultdict(list))
    for arc, (tail, type_) in enumerate(np.column_stack([arcs.tail, arcs.type]).tolist()):
        if len(problem.units[graph.samples[type_]]) == 1:
            choices[tail][type_].append(arc)
    servers = [np.flatnonzero(graph.type_of == n).tolist() for n in range(len(graph.samples))]
    waiting, taken = deque(examples), list[int]()
    while waiting and budget.remaining:
        host, residents = examples[state := waiting.popleft()]
        for type_, offered in choices[state].items():
            if (guest := next((g for g in servers[type_] if g not in residents), None)) is None:
                continue
            if len(offered) > 1:
                way = today.landing.way(guest, host, residents)
                offered = [n for n in offered if way and way.usage == graph.ways[arcs.way[n]].usage]
            for arc in offered[:1]:
                taken.append(arc)
                if (head := int(arcs.head[arc])) not in examples:
                    examples[head] = host, residents | {guest: graph.ways[arcs.way[arc]]}
                    waiting.append(head)
    return arcs.only(np.array(taken, np.int64))


class FlowFollower:
    """Makes the moves of a flow, as far as the groups and the policy allow."""

    def __init__(self, graph: ClassGraph, arcs: Arcs, flow: FlowCounts) -> None:
        self._graph, self._problem = graph, graph.today.problem
        self._home: list[int] = self._problem.home.tolist()
        self.state: Assignment = graph.today.copy()
        self.steps: list[Arrival] = []
        self._expected: dict[int, deque[tuple[int, Way]]] = {}
        """By host, the type and the way of each arrival, in order."""
        leavers, used = graph.evicted.tolist(), Counter[int]()
        onward = defaultdict[int, list[int]](list)
        for arc, count in flow.arcs.items():
            onward[arcs.tail[arc]] += [arc] * count
        paths: list[tuple[int, int]] = []
        for exit_ in Counter(flow.exits).elements():
            number = graph.exit_class[exit_]
            paths.append((graph.classes[number].hosts[used[number]], graph.exit_state[exit_]))
            leavers += graph.leavers(exit_, used[number])
            used[number] += 1
        for host, state in paths:
            while onward[state]:
                arc = onward[state].pop()
                arrival = int(arcs.type[arc]), graph.ways[arcs.way[arc]]
                self._expected.setdefault(host, deque()).append(arrival)
                state = arcs.head[arc]
        self._leavers = defaultdict[int, list[int]](list)
        """By type, the servers that have yet to move."""
        for guest in leavers:
            self._leavers[graph.type_of[guest]].append(guest)
        self._to_leave = Counter(self._problem.home[leavers].tolist())

    def follow(self) -> bool:
        """Whether every move was made. The servers that could not be moved end up nowhere."""
        # A host first waits for its own leavers, since the flow planned its arrivals that way.
        while self._receive(early=False) or self._receive(early=True):
            pass
        left = [guest for guests in self._leavers.values() for guest in guests]
        for member in {member for guest in left for member in self._problem.units[guest]}:
            self.state.put(member, NOWHERE, None)
        return not left

    def _receive(self, early: bool) -> bool:
        made = len(self.steps)
        for host, expected in self._expected.items():
            while expected and (early or not self._to_leave[host]):
                if not self._send(host, *expected[0]):
                    break
                expected.popleft()
                if early:
                    return True
        return len(self.steps) > made

    def _send(self, host: int, type_: int, meant: Way) -> bool:
        """Servers go first whose own hosts wait for arrivals."""
        home, waiting = self._home, self._leavers[type_]
        waiting.sort(key=lambda g: (not self._expected.get(home[g]), self._to_leave[home[g]]))
        for guest in (g for g in waiting if home[g] != host and len(self._problem.units[g]) == 1):
            if (way := self.state.way_on(guest, host)) and way.usage == meant.usage:
                self.state.put(guest, host, way)
                self.steps.append(Arrival(guest, host, way))
                self._to_leave[home[guest]] -= 1
                waiting.remove(guest)
                return True
        return False
