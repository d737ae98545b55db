"""How the advice from measured load reads: the safe ratios, and the idle and oversized servers."""

from collections.abc import Iterator, Sequence

from instances.model.names import some_of
from instances.model.units import size
from planner.commands.report.report import CloudReport
from planner.questions.load import TOLERATED
from planner.questions.load_view import days_words, time_share
from planner.questions.ratios import Evidence, PoolRatios, SafeRatio
from planner.questions.rightsizing import FULLEST, IDLE_SHARE, LEAST_DAYS, SpareServer
from planner.questions.views import pool_labels
from planner.report.blocks import Cell, Code, Facts, Section, Table, Text
from planner.report.words import counted, number

_NOUNS = {"VCPU": "CPU", "MEMORY_MB": "memory", "DISK_GB": "disk"}
_SETTINGS = {"VCPU": "cpu_allocation_ratio", "MEMORY_MB": "ram_allocation_ratio"}
_OPTIONS = {"VCPU": "--cpu-ratio", "MEMORY_MB": "--memory-ratio"}
_MOST_ROWS = 8
_CHANGES = "raise", "lower"


def ratio_summary(report: CloudReport) -> str:
    if report.ratios is None or not report.load:
        return ""
    if not report.load.coverage.later_days:
        return "No advice, since it takes two days of samples to test a ratio."
    changes = [
        f"{r.advice} the {_NOUNS[r.resource]} ratio{_of(report, pool.pool)} "
        f"from {number(r.today)} to {number(r.safe)}"
        for pool in report.ratios
        for r in pool.advised
        if r.advice in _CHANGES
    ]
    unsafe = " ".join(
        f"Hosts{_of(report, pool.pool)} that fill up to the {_NOUNS[r.resource]} ratio of "
        f"{number(r.today)} may be overloaded, but a safe ratio needs more hosts first."
        for pool in report.ratios
        for r in pool.advised
        if r.advice == "add_hosts"
    )
    if unsafe and not changes:
        return unsafe
    if not changes:
        return "Today's can stay." if report.ratios and "ratios" not in report.unfinished else ""
    changes.sort(key=lambda change: not change.startswith("lower"))
    said = f"By measured load, {some_of(changes, 4)}. All other figures assume today's ratios."
    if report.reclaim and report.reclaim.hosts and changes[0].startswith("lower"):
        said += " Once a ratio is lowered, report again before you switch any host off."
    return f"{said} {unsafe}".strip()


def _of(report: CloudReport, pool: str, word: str = "of") -> str:
    labels = pool_labels(own.name for own in report.pools)
    return f" {word} {labels[pool]}" * (len(labels) > 1)


def ratio_sections(report: CloudReport) -> Iterator[Section]:
    for pool in report.ratios or ():
        rows = [
            (f"{_NOUNS[r.resource]}, {label}", number(ratio), *_cells(evidence))
            for r in pool.advised
            for label, ratio, evidence in (
                ("today", r.today, r.at_today),
                ("safe", r.safe, r.at_safe),
            )
        ]
        figures = "Ratio", "Overloaded earlier", "Overloaded later", "Peak"
        changed = [ratio for ratio in pool.advised if ratio.advice in _CHANGES]
        facts = {
            "CPU": " ".join(_verdict(pool.cpu)) if pool.cpu else "",
            "Memory": " ".join(_verdict(pool.memory)) if pool.memory else _NO_MEMORY,
            "Hosts": _hosts(pool) if changed else "",
        }
        if pool.cpu and pool.memory and pool.memory.advice == "raise":
            facts["CPU"] += " That is with the higher memory ratio."
        if pool.memory and pool.cpu and pool.cpu.advice == "raise":
            facts["Memory"] += " That is with the higher CPU ratio."
        blocks = (
            Facts([(label, text) for label, text in facts.items() if text]),
            Table(["Hosts filled up"], figures, rows),
            *(_how_to_set(changed, report.is_cluster) if changed else ()),
            _ratio_key(report) if report.ratios and pool is report.ratios[-1] else None,
        )
        yield Section(f"Safe allocation ratios{_of(report, pool.pool)}", blocks)


_NO_MEMORY = "No advice, since no server whose memory can be overcommitted has a day of samples."


def _cells(evidence: Evidence) -> Sequence[Cell]:
    shares = evidence.earlier_overloaded, evidence.later_overloaded
    return *map(time_share, shares), f"{evidence.peak:.0%}"


def _verdict(ratio: SafeRatio) -> Iterator[str]:
    safe, today = number(ratio.safe), number(ratio.today)
    overloaded = max(ratio.at_today.earlier_overloaded, ratio.at_today.later_overloaded)
    tolerated = TOLERATED if ratio.resource == "VCPU" else 0
    tight = ratio.limited_by == "load" and overloaded <= tolerated
    fault = "have too little room" if tight else "are not safe"
    yield {
        "raise": f"The ratio can rise from {today} to {safe}.",
        "keep": f"Today's {today} can stay.",
        "lower": f"Lower the ratio to {safe}: hosts filled up to today's {today} {fault}.",
        "add_hosts": f"Hosts filled up to today's {today} {fault}. A safe ratio is {safe}. "
        "Do not set it before you add hosts: it leaves too little room for boots and evacuations.",
    }[ratio.advice]
    if other := _NOUNS.get(ratio.limited_by):
        yield f"Above {safe} it has little effect, since {other} fills the hosts first."
    elif ratio.limited_by == "later_days":
        yield "The later days refuted a higher one, so no unseen days have tested this one."
    elif ratio.limited_by == "highest_tried":
        yield "No higher one was tried."
    if ratio.closes and ratio.advice != "add_hosts":
        yield f"That closes {counted(len(ratio.closes), 'host')} to boots, moves and evacuations"
        yield f"until enough servers leave: {some_of(ratio.closes)}."
    if unmeasured := ratio.servers - ratio.measured:
        yield f"It counts {unmeasured:,} of {counted(ratio.servers, 'server')} at full size."


def _hosts(pool: PoolRatios) -> str:
    if pool.least_hosts_after is None:
        return ""
    return _bounds(
        "With this advice, today's servers", pool.least_hosts_today, pool.least_hosts_after
    )


def _bounds(who: str, today: int | None, after: int) -> str:
    said = f"{who} need at least {counted(after, 'host')}"
    said += (
        ", as they do now"
        if today == after
        else f", against at least {today:,} now"
        if today
        else ""
    )
    return f"{said}. That is a bound from totals, with no spare, and not a packing."


def _how_to_set(changed: Sequence[SafeRatio], is_cluster: bool) -> tuple[Text, Code]:
    if is_cluster:
        options = " ".join(f"{_OPTIONS[r.resource]} {r.safe:g}" for r in changed)
        said = "Proxmox enforces no ratio. For plans to keep to it, import again with:"
        return Text(said), Code([Text(options)])
    options = " \\\n".join(
        f"  --resource {r.resource}:allocation_ratio={r.safe:g}" for r in changed
    )
    said = (
        f"Set {'both' if len(changed) > 1 else 'this'} in the nova.conf of each of the pool's "
        "hosts, and restart nova-compute. Where nova.conf sets no ratio, the command does the same "
        "for one host in Placement."
    )
    lines = ["[DEFAULT]", *(f"{_SETTINGS[r.resource]} = {r.safe:g}" for r in changed), ""]
    lines += ["openstack resource provider inventory set UUID --amend \\", *options.split("\n")]
    return Text(said), Code(list(map(Text, lines)))


def _ratio_key(report: CloudReport) -> Text:
    later = days_words(report.load.coverage.later_days if report.load else 0)
    said = (
        "The scheduler is blind to load, so hosts were filled up with random draws of the pool's "
        "servers, project by project. A safe ratio leaves them room on the earlier days. On the "
        f"last {later}, their CPUs are overloaded for at most {TOLERATED:.1%} of the time, and "
        "their memory never. It holds for servers like today's, and not once they are resized."
    )
    return Text(said, "quiet")


def rightsizing_summary(report: CloudReport) -> str:
    if not (found := report.rightsizing):
        return ""
    if not found.judged:
        return f"Not judged, since no running server has {LEAST_DAYS} days of samples."
    servers = [server for project in found.projects for server in project.servers]
    idle, oversized, cpus, memory = _totals(servers)
    said = (
        f"{idle:,} idle and {oversized:,} oversized, of {counted(found.judged, 'server')} judged."
    )
    return said + f" They could give up {counted(cpus, 'vCPU')} and {memory}." * bool(servers)


def _totals(servers: Sequence[SpareServer]) -> tuple[int, int, int, str]:
    idle, memory = sum(s.idle for s in servers), sum(s.frees_memory_mb for s in servers)
    return idle, len(servers) - idle, sum(s.frees_cpus for s in servers), size(memory)


def rightsizing_section(report: CloudReport) -> Section | None:
    if not (found := report.rightsizing) or not found.projects:
        return None
    totals = [(project.project, *_totals(project.servers)) for project in found.projects]
    rows = [_server(p.project, server) for p in found.projects for server in p.servers]
    names, peaks = ["Project", "Server", "Flavor"], ["Peak CPUs", "Peak memory"]
    hosts = [
        _bounds(
            f"With the idle deleted and the others resized, the servers{_of(report, p.pool, 'in')}",
            p.least_hosts_today,
            p.least_hosts_after,
        )
        for p in found.pools
        if p.least_hosts_after is not None and p.least_hosts_after != p.least_hosts_today
    ]
    key = (
        f"An idle server never used over {IDLE_SHARE:.0%} of its CPUs; ask its owner whether it is "
        f"needed. A flavor would do if the peaks take at most {FULLEST:.0%} of what is shrunk. "
        "A resize restarts the server. Not judged are servers that are stopped, hold a device, or "
        f"have under {LEAST_DAYS} days of samples."
    )
    figures = "Idle", "Oversized", "vCPUs freed", "Memory freed"
    servers = Table(names, peaks, rows, ["Finding"], most=_MOST_ROWS)
    blocks = (
        Table(["Project"], figures, totals, most=_MOST_ROWS),
        Text(" ".join(hosts) or "By totals, that frees no host."),
        servers,
        Text(key, "quiet"),
    )
    return Section("Idle and oversized servers", blocks)


def _server(project: str, server: SpareServer) -> Sequence[Cell]:
    memory = None if server.peak_memory_mb is None else size(server.peak_memory_mb)
    smaller = server.would_do and f"{server.would_do} would do"
    advice = "; ".join(filter(None, ("idle" * server.idle, smaller)))
    return project, server.name, server.flavor, f"{server.peak_cpus:.2f}", memory, advice
