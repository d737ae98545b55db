"""Commands to suggest to an operator. None is ever run.

Their options are the same in every release from Yoga on. A function that gives a changing command
gives one that holds its read-only form; `in_safe_order` spells both out.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from instances.formats.schema import AggregateSpec
from instances.model.cloud import Host


@dataclass(frozen=True)
class Command:
    """A shell command, and what the operator learns or changes by it."""

    text: str
    """A line for a POSIX shell. A word in capitals, such as PROVIDER_UUID, is to be filled in."""
    purpose: str
    after: Command | None = None
    """The read-only form of a command that changes something."""

    @property
    def dangerous(self) -> bool:
        return self.after is not None

    def __str__(self) -> str:
        """A dangerous one is a comment, so that pasting a whole report changes nothing."""
        return f"# DANGEROUS: {self.text}" if self.dangerous else self.text

    def to_dict(self) -> dict[str, Any]:
        return {"command": self.text, "purpose": self.purpose, "dangerous": self.dangerous}


def in_safe_order(commands: Iterable[Command]) -> tuple[Command, ...]:
    """Each once, and each dangerous one after its read-only form."""
    return tuple(dict.fromkeys(c for command in commands for c in (command.after, command) if c))


def _line(words: str, *names: str) -> str:
    """A name that begins with a dash must not be taken for an option."""
    guard = ["--"] if any(name.startswith("-") for name in names) else []
    return " ".join((words, *guard, *map(shlex.quote, names)))


def _option(option: str, value: str) -> str:
    return f"{option}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def _of_provider(words: str, host: Host) -> str:
    if host.id:
        return _line(f"openstack resource provider {words}", host.id)
    name = _option("--name", host.hypervisor_hostname or host.name)
    uuid = f"openstack resource provider list {name} -f value -c uuid"
    return f'openstack resource provider {words} "$({uuid})"'


def show_inventory(host: Host) -> Command:
    return Command(_of_provider("inventory list", host), f"the usage of {host.name}")


def show_traits(host: Host) -> Command:
    return Command(_of_provider("trait list", host), f"the traits of {host.name}")


def show_allocations(host: Host) -> Command:
    return Command(_of_provider("show --allocations", host), f"who holds room on {host.name}")


def show_service(host: Host) -> Command:
    text = f"openstack compute service list --long {_option('--host', host.name)}"
    return Command(text, f"whether {host.name} is up and enabled")


def set_service(host: Host, enabled: bool) -> Command:
    words = f"openstack compute service set {'--enable' if enabled else '--disable'}"
    purpose = f"{'lets new guests onto' if enabled else 'keeps new guests off'} {host.name}"
    return Command(_line(words, host.name, "nova-compute"), purpose, show_service(host))


def list_servers(host: Host) -> Command:
    text = f"openstack server list --all-projects {_option('--host', host.name)}"
    return Command(text, f"the servers on {host.name}")


def list_migrations(server_id: str | None = None) -> Command:
    only = f" {_option('--server', server_id)}" if server_id else ""
    return Command(f"openstack server migration list{only}", "moves, which hold allocations")


def find_guest(server_id: str | None, hosts: Iterable[str | None]) -> Command:
    """Libvirt knows a guest by its server's id. Nova's record of the host may be out of date."""
    where = " and on ".join(" ".join(host.split()) for host in dict.fromkeys(hosts) if host)
    text = f"{_line('virsh domstate', server_id or 'SERVER_UUID')}  # on {where}"
    return Command(text, "where the guest really runs")


def confirm_move(server_id: str | None) -> Command:
    """This serves a resize and a cold migration alike."""
    server = server_id or "SERVER_UUID"
    look = Command(_line("openstack server show", server), "whether it still awaits confirmation")
    purpose = "frees the source and deletes the old guest, so the move cannot be reverted"
    return Command(_line("openstack server resize confirm", server), purpose, look)


def list_aggregates() -> Command:
    return Command("openstack aggregate list --long", "the aggregates' hosts and metadata")


def create_aggregate(aggregate: AggregateSpec) -> list[Command]:
    name, look = aggregate.name, list_aggregates()
    keys = (_option("--property", f"{key}={value}") for key, value in aggregate.metadata.items())
    create = _line(" ".join(("openstack aggregate create", *keys)), name)
    return [Command(create, f"creates {name}", look)] + [
        Command(_line("openstack aggregate add host", name, host), f"adds {host} to it", look)
        for host in aggregate.hosts
    ]


def show_flavor(name: str) -> Command:
    return Command(_line("openstack flavor show", name), "the flavor's extra specs")


def show_group(name: str) -> Command:
    return Command(_line("openstack server group show", name), "its policy and members")


def show_consumer(consumer: str) -> Command:
    text = _line("openstack resource provider allocation show", consumer)
    return Command(text, "all that this consumer holds")


def list_candidates(resources: Iterable[tuple[str, int]]) -> Command:
    asked = " ".join(_option("--resource", f"{name}={amount}") for name, amount in resources)
    return Command(f"openstack allocation candidate list {asked}", "where Placement finds room")


def find_orphans(host: Host | None = None) -> Command:
    only = f" {_option('--resource_provider', host.id)}" if host and host.id else ""
    text = f"nova-manage placement audit --verbose{only}"
    return Command(text, "allocations of no server or migration")


def delete_orphans(host: Host | None = None) -> Command:
    look = find_orphans(host)
    return Command(f"{look.text} --delete", "deletes those allocations", look)


def delete_allocation(consumer: str) -> Command:
    text = _line("openstack resource provider allocation delete", consumer)
    return Command(text, "drops all that this one consumer holds", show_consumer(consumer))


def unset_allocation(consumer: str, host: Host) -> Command:
    """Unlike `allocation delete`, this keeps what the consumer holds of other providers."""
    provider = _option("--provider", host.id or "PROVIDER_UUID")
    text = _line(f"openstack resource provider allocation unset {provider}", consumer)
    return Command(text, "drops what it holds of this one provider", show_consumer(consumer))


def heal_allocations(server_id: str | None, force: bool = False) -> Command:
    """Without `force`, Nova passes over a server that holds anything. With it, that is replaced."""
    only = "--force " * force + _option("--instance", server_id or "SERVER_UUID")
    text = f"nova-manage placement heal_allocations --verbose {only}"
    look = Command(f"{text} --dry-run", "the allocation that it would create")
    return Command(text, "creates the missing allocation", look)
