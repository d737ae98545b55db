"""planner beside its peers, on clouds."""

from instances.resolve import read_cloud
from tests.benchmarks import instances
from tests.benchmarks.measure import planner
from tests.benchmarks.peers.race import Heat, race

COLUMNS = (
    "Instance",
    "Contender",
    "Admitted / bound",
    "Soft misses / bound",
    "Host cost / bound",
    "Time to planner's quality",
    "Remark",
)
TEXTBOOK = "CP-SAT", "HiGHS"
PEERS = *TEXTBOOK, "Rebalancer"
LIVED_IN = "--running", 0.5, "--anti-affinity", 0.2
GENERATED = (
    ("Lived-in, 300 hosts", 40, PEERS, ("--hosts", 300, "--load", 0.95, *LIVED_IN)),
    ("Lived-in, 300 hosts, full", 40, ["CP-SAT"], ("--hosts", 300, "--load", 1.0, *LIVED_IN)),
    ("Lived-in, 3,000 hosts", 120, PEERS, ("--hosts", 3000, "--load", 0.95, *LIVED_IN)),
    ("Empty, 100 hosts", 30, PEERS, ("--hosts", 100)),
)


def against(value, bound):
    if bound is None:
        return f"{value:,.10g}"
    share = f" ({abs(value - bound) / bound:.2%})" if value != bound and bound else ""
    return f"{value:,.10g} / {bound:,.10g}{share}"


def time_to_quality(name, finish, ours, limit):
    if not ours.score or not (finish.trail or name in TEXTBOOK):
        return ""
    seconds, own = finish.seconds_to(ours.score), ours.seconds_to(ours.score)
    if name == "planner":
        return f"{own:.2f} s"
    if seconds is not None:
        return f"{seconds:.2f} s ({seconds / own:,.1f} times)"
    ran_its_time = finish.score or finish.ending == "no answer"
    return f"over {limit} s ({limit / own:,.1f} times)" if ran_its_time else ""


def compare(title, heat, peers, gpus=0):
    cloud, label = read_cloud(heat.instance), f"{title}, {heat.seconds} s"
    ours = race("planner", heat, cloud)
    for name in ("planner", *peers):
        finish = ours if name == "planner" else race(name, heat, cloud)
        figures = map(against, finish.score, finish.bounds) if finish.score else [""] * 3
        remarks = (
            finish.ending,
            gpus and finish.score and f"{finish.score[0] / gpus:.2%} of the GPUs",
            ours.score and finish.beats(ours) and "**beats planner**",
        )
        timing = time_to_quality(name, finish, ours, heat.seconds)
        yield label, name, *figures, timing, "; ".join(filter(None, remarks))
        label = ""


def rows(data, scratch):
    instance = scratch / "instance.json"
    for title, seconds, peers, options in GENERATED:
        planner("generate", *options, "-o", instance)
        yield from compare(title, Heat(instance, seconds), peers)
    ordinary = instances.fleet(scratch, "plain", 200, 101)
    yield from compare("`plain 200`", Heat(ordinary, 10), PEERS)
    if data:
        instance = instances.alibaba_overloaded(data, scratch, "default")
        gpus = sum(len(host.hardware.children) for host in read_cloud(instance).hosts)
        yield from compare("Alibaba GPU nodes, 130% load", Heat(instance, 30), PEERS, gpus)
