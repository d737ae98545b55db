"""`failures` beside the HA manager's own scenarios. `--data` is `src/test` of pve-ha-manager.

Each scenario's expected log is read up to every loss or drain of a node. The state at that point
is written as Proxmox's API would give it and imported, and what the log does next is the answer.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

import planner
from instances.importers.proxmox.build import read_proxmox

COLUMNS = "Outcome", "Losses and drains", "Scenarios"

_LINE = re.compile(r"\w+ +(\d+) +(\S+): (.*)")
_LOSS = re.compile(r"execute (?:(?:network|power) (\S+) off|(?:shutdown|reboot) (\S+))")
_MAINTENANCE = re.compile(r"execute crm (\S+) enable-node-maintenance")
_NODE = re.compile(r"node '(\S+)': state changed from '\w+' => '(\w+)'")
_NEW = re.compile(r"adding new service '(\S+)' on node '(\S+)'")
_STATE = re.compile(r"service '(\S+)': state changed from '\w+' to '(\w+)'(?:.*node = (\w+))?")
_MOVE = re.compile(r"(?:recover|migrate|relocate) service '(\S+)' .*to node '(\S+)'")
_NO_NODE = re.compile(r"recovering service '(\S+)' .* no recovery node found")
_RUNS = "started", "migrate", "relocate", "freeze", "fence", "recovery", "ignored"
_AGREE = "agree in verdict and target node"


@dataclass
class State:
    """What the log has said so far."""

    nodes: dict = field(default_factory=dict)
    homes: dict = field(default_factory=dict)
    states: dict = field(default_factory=dict)

    def follow(self, text):
        if found := re.match(r"execute (?:power|network) (\S+) (on|off)", text):
            self.nodes[found[1]] = "online" if found[2] == "on" else "unknown"
        elif found := _NODE.match(text):
            self.nodes[found[1]] = found[2]
        elif found := _NEW.match(text):
            self.homes[found[1]], self.states[found[1]] = found[2], "stopped"
        elif found := _STATE.match(text):
            self.states[found[1]] = found[2]
            self.homes[found[1]] = found[3] or self.homes[found[1]]
        elif found := re.match(r"starting service (\S+)$", text):
            self.states[found[1]] = "started"
        elif found := re.match(r"execute service (\S+) (ignored)", text):
            self.states[found[1]] = found[2]


def _json(folder, name):
    return json.loads((folder / name).read_text()) if (folder / name).exists() else {}


def _imported(folder, state, scratch):
    """The simulator's ids become numbers in the same order, since it has a third type of guest."""
    number = {sid: 1000 + n for n, sid in enumerate(sorted(state.homes))}
    sizes, entries = _json(folder, "static_service_stats"), []
    crs = _json(folder, "datacenter.cfg").get("crs", {})
    used = _json(folder, "dynamic_service_stats")
    for name, node in _json(folder, "hardware_status").items():
        known = state.nodes.get(name)
        status = "online" if known in ("online", "maintenance") else "offline"
        size = {"maxcpu": node.get("maxcpu", 24), "maxmem": node.get("maxmem", 2**37)}
        # The simulator's nodes use what their running guests do, and nothing more.
        here = [u for s, u in used.items() if state.homes[s] == name and state.states[s] in _RUNS]
        size["cpu"] = sum(use["cpu"] for use in here) / size["maxcpu"]
        size["mem"] = sum(use["mem"] for use in here)
        entries.append({"type": "node", "node": name, "status": status, "hastate": known} | size)
    for sid, home in state.homes.items():
        now = state.states[sid]
        entries.append(
            {"type": "qemu", "vmid": number[sid], "name": sid, "node": home, "hastate": now}
            | {"status": "running" if now in _RUNS else "stopped", "maxcpu": 1, "maxmem": 2**30}
            | sizes.get(sid, {})
        )
        if use := used.get(sid):
            entries[-1] |= {"cpu": use["cpu"] / entries[-1]["maxcpu"], "mem": use["mem"]}
    rules = (folder / "rules_config").read_text() if (folder / "rules_config").exists() else ""
    rules = re.sub(r"\b(vm|ct|fa):\d+", lambda m: f"vm:{number.get(m[0], m[0][3:])}", rules)
    (scratch / "resources.json").write_text(json.dumps(entries))
    (scratch / "rules.cfg").write_text(rules)
    (scratch / "options.json").write_text(json.dumps({"crs": crs}))
    # Proxmox checks no capacity, so the ratios are too high to bind.
    document = read_proxmox([scratch], cpu_ratio=1000, memory_ratio=1000).to_dict()
    document["aggregates"].append({"name": "lost", "hosts": []})
    return document, crs.get("ha", "basic")


def _events(folder):
    """For each loss: the state before it, its nodes, and the log up to the next node's command."""
    lines = [m.groups() for line in (folder / "log.expect").open() if (m := _LINE.match(line))]
    state, handled = State(), None
    for sid, service in _json(folder, "manager_status").get("service_status", {}).items():
        state.homes[sid], state.states[sid] = service["node"], service["state"]
    for index, (time, source, text) in enumerate(lines):
        if source == "cmdlist" and time != handled and _node_of(text):
            handled, nodes, after = time, set(), []
            for then, who, said in lines[index:]:
                if who == "cmdlist" and _node_of(said) and (then == time or not _acted(after)):
                    nodes.add(_node_of(said))
                elif who == "cmdlist" and _ends_the_event(said, state, after):
                    break
                after.append(said)
            if nodes := {node for node in nodes if state.nodes.get(node) == "online"}:
                yield state, nodes, after
        state.follow(text)


def _node_of(command):
    found = _LOSS.match(command) or _MAINTENANCE.match(command)
    return found and found[found.lastindex]


def _ends_the_event(command, state, log):
    """A node that returns while it is being fenced is still lost, since recovery goes on."""
    if found := re.match(r"execute service (\S+) started", command):
        return state.states.get(found[1]) == "ignored"
    fencing = any(text.endswith("to 'fence'") for text in log) and not _acted(log)
    return not fencing and re.match("execute (power|network|crm .* disable)", command)


def _acted(log):
    return any(_MOVE.match(text) or _NO_NODE.match(text) for text in log)


def _compare(folder, state, nodes, log, scratch):
    document, mode = _imported(folder, state, scratch)
    noticed = any("state changed from 'online'" in text for text in log)
    if any("stop and freeze all" in text for text in log) or ("reboot" in log[0] and not noticed):
        return "not expressible: a planned reboot or shutdown, whose guests wait for their node"
    guests = [s for s, home in state.homes.items() if home in nodes and state.states[s] in _RUNS]
    expected = dict.fromkeys(guests)
    for found in reversed(list(filter(None, map(_MOVE.match, log)))):
        if found[1] in expected:
            expected[found[1]] = found[2]
    document["aggregates"][-1]["hosts"] = sorted(nodes)
    drained = any(text.endswith("=> 'maintenance'") for text in log)
    question = {"drain": sorted(nodes)} if drained else {"aggregates": "lost"}
    [case] = planner.failures(document, policy=f"proxmox-{mode}", workers=1, **question).cases
    found = dict.fromkeys(guests) | {p.request: p.host for p in case.policy_placements}
    if found == expected and bool(case.policy_homeless) == (None in expected.values()):
        return _AGREE
    return f"DIFFER: {sorted(nodes)} expected {expected}, found {found}"


def rows(data, scratch):
    outcomes = {_AGREE: Counter()}
    for folder in sorted(path.parent for path in data.glob("test-*/log.expect")):
        found = [_compare(folder, *event, scratch) for event in _events(folder)]
        services = _json(folder, "manager_status").get("service_status", {}).values()
        if any(service["state"] in ("fence", "recovery") for service in services):
            found.append("not expressible: it starts in mid-recovery, with the lost node back up")
        for outcome in found:
            outcomes.setdefault(outcome, Counter())[folder.name.removeprefix("test-")] += 1
    for outcome, scenarios in outcomes.items():
        named = len(scenarios) if outcome == _AGREE else ", ".join(f"`{s}`" for s in scenarios)
        yield outcome, scenarios.total(), named
