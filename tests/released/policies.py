"""These probes run policies as a user of the release would have written them."""

import json
from collections import Counter
from pathlib import Path

import planner

from . import commands
from .probing import pick


class Slots(planner.Policy):
    """This policy needs no built-in one. Each host takes two guests, of four vCPUs at most."""

    name = "slots"

    def start(self, cloud, seed=0):
        return SlotScheduler(cloud)


class SlotScheduler(planner.Scheduler):
    def __init__(self, cloud):
        self.hosts = [host.name for host in reversed(cloud.hosts) if host.enabled]
        self.homes = {server.name: server.placement.host for server in cloud.servers}

    def place(self, request):
        guests = Counter(self.homes.values())
        free = [host for host in self.hosts if guests[host] < 2]
        if not free or request.demand.flavor.vcpus > 4:
            return planner.Rejection(request.name, "slots", "There is no slot.")
        self.homes[request.name] = free[0]
        return planner.Placement(request.name, free[0])

    def release(self, request):
        del self.homes[request.name]


class Wrapper(planner.Policy):
    """This policy hands every decision to a built-in one."""

    name = "wrapper"
    description = "It decides as worst-fit does."

    def start(self, cloud, seed=0):
        return WrapperScheduler(planner.find_policy("worst-fit").start(cloud, seed))


class WrapperScheduler(planner.Scheduler):
    def __init__(self, inner):
        self.inner = inner

    def place(self, request):
        return self.inner.place(request)

    def release(self, request):
        self.inner.release(request)


def roomiest(request, hosts):
    return hosts.free("MEMORY_MB") - hosts.cost


def cheapness(view, request):
    return -view.host.cost


def answers(policy):
    """Pass a policy to every function that takes one."""
    cloud, replay = planner.load("cloud.json"), commands.REPLAY
    outcome = planner.simulate(cloud, policy)
    reports = {
        "simulate": (outcome, replay),
        "simulate over time": (planner.simulate("timeline.json", policy), replay),
        "regret": (planner.regret(cloud, [policy], shuffles=2), ""),
        "solve": (planner.solve(cloud, policy=policy), commands.OPTIMUM),
        "verify": (planner.verify(cloud, outcome, policy=policy), "valid objectives"),
        "capacity": (planner.capacity(cloud, policy=policy), commands.HEADROOM),
        "failures": (planner.failures(cloud, policy=policy), commands.SURVIVAL),
        "buy": (planner.buy(cloud, "catalogue.yaml", policy=policy), ""),
        "explain": (planner.explain(cloud, policy=policy), commands.EXPLAINED),
        "explain a flavor": (planner.explain(cloud, flavor="small", policy=policy), "fits"),
        "counterexample": (planner.counterexample(cloud, policy), "status"),
        "layouts": (planner.layouts("devices.json", {"infer": 4}, policy=policy), "status"),
    }
    return {name: pick(report.to_dict(), paths) for name, (report, paths) in reports.items()}


def what_a_policy_sees():
    """Note every documented attribute of `Request`, `Hosts` and `HostView` at each decision."""
    seen = {}

    def of_request(request):
        return {
            "project": request.project,
            "value": float(request.value),
            "group": request.group and request.group.name,
            "resources": dict(request.demand.resources),
            "flavor": [request.demand.flavor.name, request.demand.flavor.vcpus],
        }

    def score(request, hosts):
        assert isinstance(request, planner.Request) and isinstance(hosts, planner.Hosts)
        arrays = {name: getattr(hosts, name)("MEMORY_MB") for name in ("capacity", "used", "free")}
        arrays |= {name: getattr(hosts, name) for name in ("guests", "cost", "fitting")}
        arrays |= {"share": hosts.share("MEMORY_MB", 1024), "members": hosts.members(request)}
        seen[f"score {request.name}"] = {name: a.tolist() for name, a in arrays.items()} | {
            "request": of_request(request),
            "all": [host.name for host in hosts.all],
            "random": hosts.random.random(),
        }
        return -hosts.cost

    def weigh(view, request):
        assert isinstance(view, planner.HostView)
        seen[f"weigh {request.name} on {view.host.name}"] = {
            "request": of_request(request),
            "cost": float(view.host.cost),
            "guests": view.guests,
            "memory": [view.capacity("MEMORY_MB"), view.free("MEMORY_MB")],
            "members": request.group and view.members(request.group),
            "free_pinned_cpus": dict(view.free_pinned_cpus),
            "free_devices": dict(view.free_devices),
        }
        return view.guests

    devices = json.loads(Path("devices.json").read_text())
    devices["requests"] = [{"name": "router", "flavor": "router", "count": 2}]
    weighed = planner.nova_with("weighed", planner.Weigher(weigh), base="nova-pack")
    for instance in "cloud.json", devices:
        planner.simulate(instance, planner.ScoringPolicy("scored", score), seed=1)
        planner.simulate(instance, weighed)
    return seen


def scoring():
    return answers(planner.ScoringPolicy("roomiest", roomiest, "It takes the most room."))


def weigher():
    return answers(planner.nova_with("thrifty", planner.Weigher(cheapness, multiplier=10)))


PROBES = {
    "policy_subclass": lambda: answers(Slots()),
    "policy_wrapper": lambda: answers(Wrapper()),
    "policy_scoring": scoring,
    "policy_weigher": weigher,
    "what_a_policy_sees": what_a_policy_sees,
}
