"""HA rules and groups, as the nodes that a guest prefers and the group that it is in."""

from collections import defaultdict
from collections.abc import Iterator

from instances.errors import InputError
from instances.formats.schema import GroupSpec
from instances.importers.notes import note_on
from instances.importers.proxmox.conflicts import Rule, conflicts, connected, guests_of
from instances.importers.proxmox.files import RULE_TYPES, HaRule, SavedCluster


class HaRules:
    """A cluster's HA rules and HA groups, turned into node-affinity rules and server groups."""

    def __init__(self, cluster: SavedCluster) -> None:
        self.notes: list[str] = []
        self.groups: dict[str, GroupSpec] = {}
        self.group_of: dict[str, str] = {}
        self.node_rule_of: dict[str, Rule] = {}
        self.apart_of: defaultdict[str, list[str]] = defaultdict(list)
        """Each guest's numbers under `instances.model.ha.APART`."""
        self._nodes = frozenset(node.node for node in cluster.nodes)
        self._sid_of = {str(guest.vmid): guest.sid for guest in cluster.guests}
        self._unit_of: dict[str, frozenset[str]] = {}
        self._states = {guest.sid: guest.hastate for guest in cluster.guests if guest.hastate}
        for resource in cluster.resources:
            if self._states.get(resource.sid) != "error":  # which lasts whatever is asked for
                self._states[resource.sid] = resource.state
        stated = [self._read(rule) for rule in self._enabled(cluster)]
        if not cluster.resources:  # A rule can name only guests that HA manages.
            self._states = dict.fromkeys(guests_of(stated), "started") | self._states
        rules = self._without_conflicts(stated)
        self.node_rules = [rule for rule in rules if rule.kind == "node"]
        for rule in self.node_rules:
            self.node_rule_of |= dict.fromkeys(self._managed(rule.guests), rule)
        self._keep_together([rule for rule in rules if rule.kind == "positive"])
        self._keep_apart([rule for rule in rules if rule.kind == "negative"])
        self._note(
            "HA names guests that the list lacks, as happens when a token may not audit them",
            sorted(guests_of(stated).union(self._states).difference(self._sid_of.values())),
        )

    def state(self, sid: str) -> str | None:
        """The state that HA is asked to keep. None for a guest that HA does not manage."""
        state = self._states.get(sid)
        return None if state == "ignored" else state

    def _note(self, text: str, names: list[str]) -> None:
        self.notes += note_on(text, names)

    def _enabled(self, cluster: SavedCluster) -> Iterator[HaRule]:
        rules = {rule.rule: rule for rule in cluster.rules}.values()
        enabled = [rule for rule in rules if not rule.disable]
        self._note("disabled HA rules are left out", [r.rule for r in rules if r.disable])
        faulty = [rule.rule for rule in enabled if rule.errors]
        self._note("HA rules in which Proxmox reports errors are left out", faulty)
        foreign = [rule.rule for rule in enabled if rule.type not in RULE_TYPES]
        self._note("not modelled: HA rules of an unknown type", foreign)
        sound = [rule for rule in enabled if not rule.errors and rule.type in RULE_TYPES]
        yield from sound
        # A cluster that is moving from groups to rules has both, which say the same.
        ruled = {sid for r in sound if r.type == "node-affinity" for sid in self._sids(r)}
        members: defaultdict[str, list[str]] = defaultdict(list)
        for resource in cluster.resources:
            if resource.group and resource.sid not in ruled:
                members[resource.group].append(resource.sid)
        for group in cluster.groups:
            if sids := members.pop(group.group, None):
                name = f"ha-group-{group.group}"
                fields = {"nodes": group.nodes, "strict": group.restricted}
                yield HaRule.model_validate(
                    fields | {"rule": name, "type": "node-affinity", "resources": ",".join(sids)}
                )
        self._note("not modelled: HA groups that no file defines (add groups.cfg)", list(members))

    def _sids(self, rule: HaRule) -> frozenset[str]:
        listed = rule.resources.replace(",", " ").split()
        return frozenset(self._sid_of.get(sid, sid) for sid in listed)

    def _managed(self, sids: frozenset[str]) -> frozenset[str]:
        return frozenset(sid for sid in sids if self.state(sid))

    def _read(self, rule: HaRule) -> Rule:
        if rule.type != "node-affinity":
            return Rule(rule.rule, rule.affinity, self._sids(rule), {}, True)
        listed = {}
        for item in rule.nodes.replace(",", " ").split():
            node, _, priority = item.partition(":")
            if priority and not (priority.isdecimal() and len(priority) < 10):
                cause = f"{item[:60]!r} should be NODE or NODE:PRIORITY"
                raise InputError(cause, f"the nodes of HA rule {rule.rule}")
            listed[node] = int(priority or 0)
        if rule.affinity == "negative":
            listed = dict.fromkeys(self._nodes - listed.keys(), 0)
        return Rule(rule.rule, "node", self._sids(rule), listed, rule.strict)

    def _without_conflicts(self, rules: list[Rule]) -> list[Rule]:
        discarded: defaultdict[str, set[str]] = defaultdict(set)
        for reason, faulty in conflicts(rules, len(self._nodes)):
            discarded[reason].update(rule.name for rule in faulty)
        for reason, names in discarded.items():
            self._note(f"Proxmox discards HA rules that {reason}; they are left out", sorted(names))
        gone = set[str]().union(*discarded.values())
        return [rule for rule in rules if rule.name not in gone]

    def _keep_together(self, rules: list[Rule]) -> None:
        """Rules that share a guest are one group, and a member's node rule binds them all."""
        for linked in connected(rules):
            name, unit = min(rule.name for rule in linked), self._managed(guests_of(linked))
            self.groups[name] = GroupSpec(name=name, policy="affinity")
            self.group_of |= dict.fromkeys(unit, name)
            self._unit_of |= dict.fromkeys(unit, unit)
            for rule in self.node_rules:
                if rule.guests & guests_of(linked):
                    self.node_rule_of |= dict.fromkeys(unit, rule)

    def _keep_apart(self, rules: list[Rule]) -> None:
        """A guest has one group. A rule that finds a member taken is also given a number."""
        numbered = []
        for rule in (rule for linked in connected(rules) for rule in _joined(linked)):
            members = self._managed(rule.guests)
            if not members.isdisjoint(self.group_of):
                numbered.append(rule.name)
                for sid in members.union(*(self._unit_of.get(sid, ()) for sid in members)):
                    self.apart_of[sid].append(str(len(numbered)))
            self.groups[rule.name] = GroupSpec(name=rule.name, policy="anti-affinity")
            self.group_of = dict.fromkeys(members, rule.name) | self.group_of
        self._note(
            "a guest has one server group, so the best packing of new guests does not fully "
            "apply the negative rules that share a guest with another rule",
            numbered,
        )


def _joined(linked: list[Rule]) -> list[Rule]:
    """Negative rules that between them keep all their guests apart are one rule."""
    everyone = guests_of(linked)
    if all(guests_of([r for r in linked if sid in r.guests]) == everyone for sid in everyone):
        return [min(linked, key=lambda rule: rule.name)._replace(guests=everyone)]
    return linked
