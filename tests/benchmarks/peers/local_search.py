"""Rebalancer's local search.

It assigns objects to containers and knows no modes, so each host is a scope of several containers,
and a guest in the nth of them sits in its nth way. Guests start in a container outside the hosts.
"""

from collections import defaultdict

from rebalancer import ProblemSolver

from solvers.model.placements import placement_of
from tests.benchmarks.peers.lap import batch_problem

ABSOLUTE = 1  # the binding takes the number of a type of limit, not its name
OUTSIDE = "outside"
MOST_WAYS = 8  # enough for any one of eight GPUs; each more is a container on every such host
MOVES = "singleFastMoveTypeSpec", "swapMoveTypeSpec", "tripleLoopMoveTypeSpec"
SHARE_FOR_SEARCH = 0.9  # it sets up and reports outside its own limit


class Model:
    def __init__(self, problem):
        self.problem, self.hosts = problem, problem.cloud.hosts
        self.guests = {r.name: (r, item) for item in problem.items for r in item.requests}
        self.slots = {}
        """By container: the host, and each shape's way."""
        for kind in problem.kinds:
            longest = max((len(fit.ways) for fit in kind.fits.values()), default=0)
            for n in range(min(longest, MOST_WAYS)):
                ways = {s: fit.ways[n] for s, fit in kind.fits.items() if n < len(fit.ways)}
                self.slots |= {f"{host}/{n}": (self.hosts[host], ways) for host in kind.hosts}
        self.solver = solver = ProblemSolver(service_name="benchmark", service_scope="benchmark")
        solver.set_log_level("ERR").set_object_name("guest").set_container_name("slot")
        solver.set_assignment({OUTSIDE: list(self.guests)} | {slot: [] for slot in self.slots})
        solver.add_scope("host", {slot: host.name for slot, (host, _) in self.slots.items()})
        self._partition("shape", lambda item: str(item.shape))
        self._constrain()
        self._rank_goals()

    def _partition(self, name, group_of):
        members = defaultdict(list)
        for guest, (_, item) in self.guests.items():
            if group := group_of(item):
                members[group].append(guest)
        if members:
            self.solver.add_partition(name, members)
        return members

    def _dimension(self, name, amount_of):
        """`amount_of` takes a way, or None where the shape has none. False if it is always 0."""
        shapes = range(len(self.problem.shapes))
        distinct = {id(ways): ways for _, ways in self.slots.values()}
        tables = {
            key: {str(s): amount for s in shapes if (amount := amount_of(ways.get(s)))}
            for key, ways in distinct.items()
        }
        first, *others = tables.values()
        if all(table == first for table in others):
            amounts = {g: first.get(str(item.shape), 0) for g, (_, item) in self.guests.items()}
            self.solver.add_object_dimension(name, amounts)
        else:
            by_slot = {slot: tables[id(ways)] for slot, (_, ways) in self.slots.items()}
            self.solver.add_dynamic_object_dimension_by_partition(name, "slot", "shape", by_slot, 0)
        return any(tables.values())

    def _at_most(self, dimension, amounts=None):
        limit = {"type": ABSOLUTE, "globalLimit": 0, "scopeItemLimits": amounts or {}}
        spec = {"name": dimension, "scope": "host", "dimension": dimension, "limit": limit}
        return {"capacitySpec": spec}

    def _constrain(self):
        problem, solver = self.problem, self.solver
        usable = {host.name for host, _ in self.slots.values()}
        for row, free in enumerate(problem.free.T.tolist()):
            if self._dimension(f"row{row}", lambda way, row=row: way and dict(way.usage).get(row)):
                left = {
                    h.name: n for h, n in zip(self.hosts, free, strict=True) if h.name in usable
                }
                solver.add_constraint(self._at_most(f"row{row}", left))
        if self._dimension("misfit", lambda way: int(way is None)):
            solver.add_constraint(self._at_most("misfit"))
        if members := self._partition("group", lambda item: item.group and item.group.name):
            groups = [problem.cloud.groups[name] for name in members]
            left = defaultdict(dict)
            for group in groups:
                for host, running in problem.running[group].items():
                    left[self.hosts[host].name][group.name] = max(0, group.max_per_host - running)
            limit = {
                "type": ABSOLUTE,
                "groupLimits": {group.name: group.max_per_host for group in groups},
                "scopeItemToGroupLimits": left,
            }
            spec = {"name": "apart", "scope": "host", "partitionName": "group", "limit": limit}
            solver.add_constraint({"groupCountSpec": spec})

    def _rank_goals(self):
        problem, solver = self.problem, self.solver
        solver.add_object_dimension("value", {g: i.value for g, (_, i) in self.guests.items()})
        admit = {"name": "admit", "containers": [OUTSIDE], "dimension": "value"}
        solver.add_goal({"toFreeSpec": admit})
        if self._dimension("misses", lambda way: way and way.misses):
            solver.add_goal_boundary().add_goal(self._at_most("misses"))
        sizes = problem.sizes / problem.sizes.mean()
        solver.add_object_dimension(
            "size", {g: sizes[i.shape] for g, (_, i) in self.guests.items()}
        )
        costs = {h.name: n for h, n in zip(self.hosts, problem.cost.tolist(), strict=True) if n}
        if costs:
            spec = {"name": "cost", "scope": "host", "dimension": "size", "containerCosts": costs}
            spec["filter"] = {"itemsWhitelist": list(costs)}
            solver.add_goal_boundary().add_goal({"minimizeContainersSpec": spec})

    def placements(self, assignment):
        for guest, slot in assignment.items():
            if slot != OUTSIDE:
                (request, item), (host, ways) = self.guests[guest], self.slots[slot]
                yield placement_of(request, host, ways[item.shape])


def solve(cloud, lap):
    model = Model(batch_problem(cloud))
    budget = {
        "moveTypeList": [{move: {}} for move in MOVES],
        "objectOrderingDimension": "size",
        "solveTime": max(1, round(lap.remaining * SHARE_FOR_SEARCH)),
        "timePerMove": lap.seconds / 20,
    }
    model.solver.add_solver({"localSearchSolverSpec": budget})
    lap.hand_in(model.placements(model.solver.solve()["assignment"]))
