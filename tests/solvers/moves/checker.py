"""Judges a plan that switches hosts off, from the instance document and the plan's JSON alone.

It shares no code with the search. The scheduler's replay says what boots and where evacuees go,
and the packing verifier says what fits. A document spells out every host and server, with no
`count`, and states the cells, devices and providers that each server holds.
"""

from collections import Counter, defaultdict
from fractions import Fraction
from functools import cached_property
from random import Random

import planner

RESERVE = Fraction(18, 100)
TPM = "COMPUTE_SECURITY_TPM_2_0"
HELD = "cells", "page_sizes_kb", "pci", "providers"
ASKED = "name", "flavor", "group", "availability_zone", "image_properties", "boot_from_volume"
STATES_FOR = {
    "live": {"ACTIVE", "PAUSED"},
    "cold": {"ACTIVE", "SHUTOFF"},
    "restart": {"ACTIVE", "SHUTOFF", "ERROR", "REBOOT"},
}


def shuffled(seed):
    return lambda guests, size: Random(seed).sample(guests, len(guests))


ORDERS = (
    lambda guests, size: guests,
    lambda guests, size: guests[::-1],
    lambda guests, size: sorted(guests, key=size),
    lambda guests, size: sorted(guests, key=size, reverse=True),
    lambda guests, size: sorted(guests, key=lambda guest: size(guest)[::-1]),
    shuffled(1),
    shuffled(2),
)


def faults(document, plan, growth=0, months=0):
    """Each fault is the name of a promise, or `move`, with what breaks it."""
    today = Snapshot(document)
    after, found = carried_out(today, plan)
    if found or not (plan["moves"] or plan["emptied"]):
        return found
    promises = {
        "quorum": _lost_quorum(after, plan),
        "loss": worse_losses(today, after, ORDERS),
        "flavors": sorted(today.bootable(today.regions) - after.bootable(today.regions)),
        "soft": sorted(after.soft_misses(today) - today.soft_misses(today)),
        "room": _lacking_room(today, after, (1 + Fraction(growth) / 100) ** months),
        "history": ["more refusals"] * (after.recent_refusals() > today.recent_refusals()),
        "density": _too_dense(today, after, {move["to"] for move in plan["moves"]}),
    }
    return [(promise, what) for promise, broken in promises.items() for what in broken]


def carried_out(today, plan):
    """The cloud after the plan, and the moves that are not possible or not live."""
    now, found, off = today, [], set(plan["emptied"])
    for move in plan["moves"]:
        server = now.servers[move["server"]]
        if why := _why_not(now, server, move, off):
            found.append(("move", f"{server['name']} to {move['to']}: {why}"))
        moved = {k: v for k, v in server.items() if k not in HELD} | {"host": move["to"]}
        moved |= {key: move[key] for key in HELD if move.get(key)}
        # Servers pin their CPUs in file order, so one with cells goes last.
        others = {n: s for n, s in now.servers.items() if s is not server or "cells" not in moved}
        now = now.changed(servers=list((others | {server["name"]: moved}).values()))
    homes = {move["server"]: move["to"] for move in plan.get("stopped_guests", ())}
    for guest in today.document.get("stopped_guests", ()):
        home = homes.get(guest["name"], guest["host"])
        can = home in today.serving and not _is_restricted(guest, "cold", home)
        if home in off or not (can or home == guest["host"]):
            found.append(("move", f"the stopped {guest['name']} ends on {home}"))
    found += [("move", f"{n} is left behind") for n, s in now.servers.items() if s["host"] in off]
    for group, hosts in now.members("affinity").items():
        if len(hosts) > len(today.members("affinity")[group]):
            found.append(("move", f"{group} is split"))
    return now.without(off), found


def _why_not(now, server, move, off):
    target, operation = move["to"], "cold" if server.get("status") == "SHUTOFF" else "live"
    if server["host"] != move["from"] or not now.hosts[server["host"]].get("up", True):
        return "its source is wrong or down"
    if move.get("downtime") or not now.allows(server, operation, target):
        return "it is not live"
    apart = _properties(server).get("proxmox:apart")
    if apart and any(_properties(s).get("proxmox:apart") == apart for s in now.on(target)):
        return "a negative rule forbids it"
    fails_back = _is_managed(server) and _properties(server).get("proxmox:failback") != "0"
    if fails_back and now.without(off).prefers_another(server, target):
        return "HA moves it back"
    request = _request(server) | {"name": "arrival"}
    if now.policy_of(server) == "affinity":
        del request["group"]
    meant = {"request": "arrival", "host": target} | {k: move[k] for k in HELD if move.get(k)}
    if broken := planner.verify(now.asking([request]), {"placements": [meant]}).violations:
        return broken[0].reason
    if not now.is_cluster:
        chosen = now.replay([request | {"only_hosts": [target]}]).valid_placements
        if [{k: v for k, v in at.to_dict().items() if v} for at in chosen] != [meant]:
            return f"Nova chooses {chosen}"
    return None


def _lost_quorum(after, plan):
    if after.is_cluster and plan["emptied"] and not after.has_quorum(more_lost=1):
        yield "one more loss stops the cluster"


def worse_losses(today, after, orders):
    """HA has only one order, that of the guests' ids."""
    for host in after.hosts:
        for number, order in enumerate(ORDERS[:1] if today.is_cluster else orders):
            if (later := after.stranded(host, order)) and later > today.stranded(host, order):
                yield f"{host} strands {later} in order {number}"


def _lacking_room(today, after, grown):
    """A region keeps the reserve and its growth, or else all the room that it has today."""
    for region in today.regions:
        (offered, used), (offered_today, used_today) = after.room(region), today.room(region)
        for resource in +used:
            free = offered[resource] - used[resource]
            wanted = max(RESERVE * offered[resource], (grown - 1) * used[resource])
            if free < min(wanted, offered_today[resource] - used_today[resource]):
                yield f"{free} {resource} are free on {sorted(region)}"


def _too_dense(today, after, gaining):
    for pool in today.pools:
        ranked = sorted(today.density(host) for host in pool if today.on(host))
        most = max(1, ranked[(len(ranked) - 1) * 9 // 10]) if ranked else 1
        yield from (host for host in sorted(pool & gaining) if after.density(host) > most)


def _request(server):
    return {key: server[key] for key in ASKED if key in server}


def _properties(server):
    return server.get("image_properties", {})


def _is_managed(server):
    return _properties(server).get("proxmox:ha-state") == "started"


def _is_restricted(guest, operation, target):
    """No move counts on a doubtful fact, but a restart has the benefit of the doubt."""
    return any(
        operation in entry["forbids"] and target not in entry.get("except_to", ())
        for entry in guest.get("restrictions", ())
        if entry.get("certain", True) or operation != "restart"
    )


def _inventory(entry):
    stated = entry if isinstance(entry, dict) else {"total": entry}
    return {"reserved": 0, "allocation_ratio": 1} | stated


class Snapshot:
    """A cloud at one moment."""

    def __init__(self, document):
        self.document, self._stranded = document, {}
        self.hosts, self.servers, self.flavors, self.groups = (
            {entry["name"]: entry for entry in document.get(key, ())}
            for key in ("hosts", "servers", "flavors", "server_groups")
        )
        self.up = {name for name, host in self.hosts.items() if host.get("up", True)}
        self.serving = {name for name in self.up if self.hosts[name].get("enabled", True)}
        self.is_cluster = document.get("policy", "").startswith("proxmox")

    def changed(self, **fields):
        return Snapshot(self.document | fields)

    def without(self, off):
        down = {"enabled": False, "up": False}
        return self.changed(hosts=[h | down if n in off else h for n, h in self.hosts.items()])

    def on(self, host):
        return [server for server in self.servers.values() if server["host"] == host]

    def asking(self, requests, gone=()):
        servers = [s | {"request": None} for name, s in self.servers.items() if name not in gone]
        return self.document | {"servers": servers, "requests": requests, "history": None}

    def replay(self, requests, gone=()):
        return planner.simulate(self.asking(requests, gone))

    def policy_of(self, server):
        return self.groups[server["group"]]["policy"] if "group" in server else None

    def members(self, policy):
        """By group of this policy, how many members each host has."""
        found = defaultdict(Counter)
        for server in self.servers.values():
            if self.policy_of(server) == policy:
                found[server["group"]][server["host"]] += 1
        return found

    def _listing(self, key, host):
        return [entry for entry in self.document.get(key, ()) if host in entry["hosts"]]

    def _zone(self, host):
        zones = (a.get("metadata", {}) for a in self._listing("aggregates", host))
        return next((z["availability_zone"] for z in zones if "availability_zone" in z), None)

    def _island(self, guest, name):
        """A running guest never leaves the hosts that agree with its own in this."""
        host, has_disk = self.hosts[name], self.flavors[guest["flavor"]].get("disk")
        segments = (a["name"] for a in self._listing("aggregates", name) if "segment" in a["name"])
        disks = (pool["name"] for pool in self._listing("shared_providers", name))
        return (
            "HW_ARCH_AARCH64" in host.get("traits", ()),
            host.get("hypervisor_type"),
            host.get("database_cell"),
            tuple(segments),
            tuple(disks) if has_disk and not guest.get("boot_from_volume") else None,
        )

    def allows(self, server, operation, target):
        """Whether it can migrate live or cold to the target, or restart there, given room."""
        source, specs = server["host"], self.flavors[server["flavor"]].get("extra_specs", {})
        if (
            server.get("status", "ACTIVE") not in STATES_FOR[operation]
            or self.hosts[source].get("hypervisor_type") == "ironic"
            or self._island(server, source) != self._island(server, target)
            or _is_restricted(server, operation, target)
        ):
            return False
        if operation == "restart":
            tied = self.policy_of(server) == "affinity" and not self.is_cluster
            return not tied and "hw:tpm_version" not in specs
        here, there = (TPM in self.hosts[name].get("traits", ()) for name in (source, target))
        if "accel:device_profile" in specs or ("hw:tpm_version" in specs and here and not there):
            return False
        return operation == "cold" or self._is_live(server, specs, source, target)

    def _is_live(self, server, specs, *ends):
        ends, release = [self.hosts[name] for name in ends], self.document.get("release", "9999")
        here, there = ({t for t in h.get("traits", ()) if "HW_CPU_" in t} for h in ends)
        old, new = (host.get("hypervisor_version", 0) for host in ends)
        if server.get("id", "").startswith("ct:") or here - there or new < old:
            return False
        if "hw:mem_encryption" in specs:
            return False
        if self.policy_of(server) == "affinity" and not self.is_cluster:
            return False
        if "hw:tpm_version" in specs:
            return release >= "2026.1" and specs.get("hw:tpm_secret_security") == "host"
        if "resources:VGPU" in specs:
            types = {t for h in ends for card in h["providers"] for t in card.get("traits", ())}
            return release >= "2024.1" and old >= 8_001_000 and len(types) == 1
        if "pci_passthrough:alias" in specs:
            marked = all(alias["live_migratable"] for alias in self.document["pci_aliases"])
            return marked and release >= "2025.1" and old >= 8_002_002
        return True

    def has_quorum(self, more_lost):
        nodes, left = len(self.hosts), len(self.up) - more_lost
        device = (nodes - 1 if nodes % 2 else 1) if self.document.get("qdevice") else 0
        return left > 0 and 2 * (left + device) > nodes + device

    def stranded(self, host, order):
        """How many guests the loss of this host leaves down. In a cluster, only HA's count."""

        def size(guest):
            return self.flavors[guest["flavor"]]["ram"], self.flavors[guest["flavor"]]["vcpus"]

        guests = order([s for s in self.on(host) if _is_managed(s) or not self.is_cluster], size)
        if self.is_cluster and not self.has_quorum(more_lost=host in self.up):
            return sum(map(_is_managed, self.servers.values()))
        if guests and (key := tuple(guest["name"] for guest in guests)) not in self._stranded:
            requests = [
                _request(g)
                | {"only_hosts": [h for h in self.hosts if self.allows(g, "restart", h)]}
                for g in guests
            ]
            found = self.without({host}).replay(requests, {s["name"] for s in self.on(host)})
            self._stranded[key] = len(guests) - len(found.valid_placements)
        return self._stranded[key] if guests else 0

    def _boots(self, trials):
        """Those of the trials that boot, each on its own. One is a guest with its only hosts."""
        requests = [
            guest | {"name": f"new{n}", "only_hosts": sorted(hosts), "arrive": n, "depart": n + 1}
            for n, (guest, hosts) in enumerate(trials)
        ]
        booted = {at.request for at in self.replay(requests).valid_placements}
        return [trial for n, trial in enumerate(trials) if f"new{n}" in booted]

    @cached_property
    def _kinds(self):
        """Each flavor, and also on a volume if some server of it is."""
        on_volumes = {s["flavor"] for s in self.servers.values() if s.get("boot_from_volume")}
        kinds = [(name, False) for name in self.flavors] + [(n, True) for n in sorted(on_volumes)]
        return [{"flavor": name, "boot_from_volume": on_volume} for name, on_volume in kinds]

    def bootable(self, regions):
        booted = self._boots([(guest, region) for guest in self._kinds for region in regions])
        return {(*guest.values(), *sorted(region)) for guest, region in booted}

    @cached_property
    def pools(self):
        """The sets of hosts that are linked by guests which could run on both."""
        if self.is_cluster:
            return [set(self.hosts)]
        hosts = [host | {"enabled": True, "up": True} for host in self.hosts.values()]
        empty, links = self.changed(hosts=hosts, servers=[]), defaultdict(set)
        for guest, [host] in empty._boots([(g, [h]) for g in self._kinds for h in self.hosts]):
            links[*guest.values(), self._island(guest, host)].add(host)
        pools = [set(self.hosts).difference(*links.values())]
        for linked in links.values():
            joined = linked.union(*(pool for pool in pools if pool & linked))
            pools = [pool for pool in pools if not pool & linked] + [joined]
        return [pool for pool in pools if pool]

    @cached_property
    def regions(self):
        """The hosts of each pool and zone."""
        found = defaultdict(set)
        for number, pool in enumerate(self.pools):
            for host in sorted(pool):
                found[number, self._zone(host)].add(host)
        return list(found.values())

    def prefers_another(self, server, host):
        rule = self.flavors[server["flavor"]].get("node_affinity", {}).get("rule")
        levels = {n: h.get("node_priorities", {}).get(rule, -1) for n, h in self.hosts.items()}
        return any(levels[other] > levels[host] for other in self.serving)

    def soft_misses(self, today):
        """By group or server. Switching a preferred node off does not mend a miss."""
        misses = Counter()
        for group, hosts in self.members("soft-affinity").items():
            misses[group] = len(hosts) - 1
        for group, hosts in self.members("soft-anti-affinity").items():
            misses[group] = hosts.total() - len(hosts)
        for name, server in self.servers.items():
            misses[name] += today.prefers_another(server, server["host"])
            for pool in self.hosts[server["host"]].get("pci", ()) if server.get("cells") else ():
                if pool["cell"] not in server["cells"]:
                    misses[name] += server.get("pci", {}).get(pool["name"], 0)
        return misses

    def _held(self, host):
        """What its servers hold of the host, which leaves out shared pools."""
        held = Counter()
        for server in self.on(host):
            flavor = self.flavors[server["flavor"]]
            specs = flavor.get("extra_specs", {})
            cpu = "PCPU" if specs.get("hw:cpu_policy") == "dedicated" else "VCPU"
            is_local = "DISK_GB" in self.hosts[host]["inventories"]
            disk = flavor.get("disk", 0) * (is_local and not server.get("boot_from_volume"))
            own = {cpu: flavor["vcpus"], "MEMORY_MB": flavor["ram"], "DISK_GB": disk}
            own |= {k.split(":")[1]: int(n) for k, n in specs.items() if k.startswith("resources:")}
            own |= {
                r: n for extra in flavor.get("extras", ()) for r, n in extra["resources"].items()
            }
            held.update(own | {"devices": sum(server.get("pci", {}).values())})
        return held

    def room(self, region):
        """What the region's hosts in service offer, and what is held of that."""
        offered, used = Counter(), Counter()
        for host in map(self.hosts.get, region & self.serving):
            used += self._held(host["name"])
            offered["devices"] += sum(pool["count"] for pool in host.get("pci", ()))
            for provider in host, *host.get("providers", ()):
                for resource, entry in provider["inventories"].items():
                    own = _inventory(entry)
                    usable = own["total"] - own["reserved"]
                    offered[resource] += int(usable * own["allocation_ratio"])
        return offered, used

    def density(self, host):
        cpus = _inventory(self.hosts[host]["inventories"].get("VCPU", 1))["total"]
        return Fraction(self._held(host)["VCPU"], cpus)

    def recent_refusals(self):
        """The guests that came or went in the last 30 days are replayed around the older ones."""
        if not (history := self.document.get("history")):
            return 0
        start = history["end"] - 30 * history["day"]
        past = self.document["requests"][: history["requests"]]
        recent = {r["name"]: r for r in past if r.get("depart", r["arrive"]) >= start}
        gone = {name for name, server in self.servers.items() if server.get("request") in recent}
        return len(recent) - len(self.replay(list(recent.values()), gone).valid_placements)
