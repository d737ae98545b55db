"""HA rules and groups, as the nodes that a guest may use and the group that it is in."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from instances.errors import InputError
from instances.formats.schema import GroupSpec
from instances.importers.notes import note_on
from instances.importers.proxmox.files import RULE_TYPES, HaRule, SavedCluster

_UNLISTED = -1  # the priority of the nodes that a rule leaves out, unless it is strict


@dataclass(frozen=True)
class NodeChoice:
    """The nodes to which a node-affinity rule confines its guests."""

    rule: str
    nodes: frozenset[str]
    """The online nodes of the highest priority. Proxmox checks no capacity, so it stops there."""


class HaRules:
    """A cluster's HA rules and HA groups, turned into node choices and server groups."""

    def __init__(self, cluster: SavedCluster, online: frozenset[str]) -> None:
        self.notes: list[str] = []
        self.groups: dict[str, GroupSpec] = {}
        self.group_of: dict[str, str] = {}
        self.choice_of: dict[str, NodeChoice] = {}
        self._online, self._known = online, {guest.sid for guest in cluster.guests}
        self._sid_of = {str(guest.vmid): guest.sid for guest in cluster.guests}
        self._states = {guest.sid: guest.hastate for guest in cluster.guests if guest.hastate}
        self._states |= {resource.sid: resource.state for resource in cluster.resources}
        self._unseen = self._states.keys() - self._known
        rules = list(self._in_force(cluster))
        for rule in rules:
            self._states = dict.fromkeys(self._members(rule), "started") | self._states
        self._limit_nodes([rule for rule in rules if rule.type == "node-affinity"])
        among_guests = [rule for rule in rules if rule.type == "resource-affinity"]
        self._keep_together([rule for rule in among_guests if rule.affinity == "positive"])
        self._keep_apart([rule for rule in among_guests if rule.affinity == "negative"])
        self._note(
            "HA names guests that the list lacks, as happens when a token may not audit them",
            sorted(self._unseen),
        )

    def state(self, sid: str) -> str | None:
        """The state that HA is asked to keep. None for a guest that HA does not manage."""
        state = self._states.get(sid)
        return None if state == "ignored" else state

    def _note(self, text: str, names: list[str]) -> None:
        self.notes += note_on(text, names)

    def _in_force(self, cluster: SavedCluster) -> Iterator[HaRule]:
        rules = {rule.rule: rule for rule in cluster.rules}.values()
        enabled = [rule for rule in rules if not rule.disable]
        self._note("disabled HA rules are left out", [r.rule for r in rules if r.disable])
        faulty = [rule.rule for rule in enabled if rule.errors]
        self._note("HA rules in which Proxmox reports errors are left out", faulty)
        foreign = [rule.rule for rule in enabled if rule.type not in RULE_TYPES]
        self._note("not modelled: HA rules of an unknown type", foreign)
        sound = [rule for rule in enabled if not rule.errors]
        yield from sound
        # A cluster that is moving from groups to rules has both, which say the same.
        ruled = {sid for r in sound if r.type == "node-affinity" for sid in self._members(r)}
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

    def _members(self, rule: HaRule) -> list[str]:
        listed = [self._sid_of.get(sid, sid) for sid in rule.resources.replace(",", " ").split()]
        self._unseen.update(set(listed) - self._known)
        managed = (sid for sid in listed if self._states.get(sid) != "ignored")
        return sorted(self._known.intersection(managed))

    def _limit_nodes(self, rules: list[HaRule]) -> None:
        uses = Counter(sid for rule in rules for sid in self._members(rule))
        clashing, narrowed = [], []
        for rule in rules:
            if any(uses[sid] > 1 for sid in self._members(rule)):
                clashing.append(rule.rule)
                continue
            priorities = self._priorities(rule)
            highest = max(priorities.values(), default=0)
            best = frozenset(node for node in priorities if priorities[node] == highest)
            self.choice_of |= dict.fromkeys(self._members(rule), NodeChoice(rule.rule, best))
            if len(best) < len(priorities):
                narrowed.append(rule.rule)
        self._note("node-affinity rules that share a guest conflict, and are left out", clashing)
        self._note(
            "not modelled: falling back to other nodes when the preferred ones fail; guests keep "
            "to the online nodes of the highest priority under",
            narrowed,
        )

    def _priorities(self, rule: HaRule) -> dict[str, int]:
        """The priority of each online node that the rule allows."""
        listed = {}
        for item in rule.nodes.replace(",", " ").split():
            node, _, priority = item.partition(":")
            if priority and not (priority.isdecimal() and len(priority) < 10):
                cause = f"{item[:60]!r} should be NODE or NODE:PRIORITY"
                raise InputError(cause, f"the nodes of HA rule {rule.rule}")
            listed[node] = int(priority or 0)
        if rule.affinity == "negative":
            listed = dict.fromkeys(self._online - listed.keys(), 0)
        allowed = self._online & listed.keys() if rule.strict else self._online
        return {node: listed.get(node, _UNLISTED) for node in allowed}

    def _keep_together(self, rules: list[HaRule]) -> None:
        """Rules that share a guest are one group, and a member's nodes bind them all."""
        units: dict[str, set[str]] = {}
        for rule in rules:
            members = set(self._members(rule))
            joined = [name for name, unit in units.items() if unit & members]
            units[min([rule.rule, *joined])] = members.union(*map(units.pop, joined))
        for name, unit in units.items():
            self.groups[name] = GroupSpec(name=name, policy="affinity")
            self.group_of |= dict.fromkeys(unit, name)
            choices = {self.choice_of[sid] for sid in unit if sid in self.choice_of}
            if len(choices) == 1:
                self.choice_of |= dict.fromkeys(unit, choices.pop())

    def _keep_apart(self, rules: list[HaRule]) -> None:
        for rule in rules:
            members = self._members(rule)
            self.groups[rule.rule] = GroupSpec(name=rule.rule, policy="anti-affinity")
            self._note(
                f"not modelled: a guest in two groups; the rule {rule.rule} does not bind",
                [sid for sid in members if sid in self.group_of],
            )
            self.group_of = dict.fromkeys(members, rule.rule) | self.group_of
