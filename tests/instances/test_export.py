"""`as_instance` is the inverse of `resolve`, on files as read and on clouds after edits."""

import random
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace

import pytest

import planner
from instances.export import as_instance
from instances.formats.schema import AggregateSpec, parse_instance, read_instance
from instances.host_types import own_host_types
from instances.mig_layouts import idle_cards, maximal_layouts, relaid
from instances.model.cloud import Cloud
from instances.model.gpus import gpu_models
from instances.model.hardware import Hardware
from instances.resolve import resolve
from instances.studies.hosts import with_inventory
from instances.studies.schema import InventoryChange
from solvers import check
from tests.instances.documents import PINNED, cloud, document, flavor, guest, host
from tests.paths import ROOT
from tests.tiny import tiny_instance

EXAMPLES = sorted((ROOT / "instances" / "examples").glob("*.json"))
WRITTEN = "caveats", "file_remainder", "measurements"
FILES = [*EXAMPLES, *range(60)]


def file_of(source):
    return (
        parse_instance(tiny_instance(source)) if isinstance(source, int) else read_instance(source)
    )


def value(thing):
    """Models compare by identity, so this spells one out. It leaves out how it was written."""
    if isinstance(thing, AggregateSpec):
        return thing.name, thing.metadata
    if isinstance(thing, Hardware):
        parts = {part.name: value(part) for part in (thing.root, *thing.children, *thing.pools)}
        return parts, value(thing.cells), thing.cards
    if isinstance(thing, Cloud):
        use = [thing.measured.use(s).tolist() for s in thing.servers if thing.measured]
        return value(
            {f.name: getattr(thing, f.name) for f in fields(thing) if f.name not in WRITTEN}
        ), use
    if is_dataclass(thing):
        skipped = "spec", "assumed"
        return {
            f.name: value(getattr(thing, f.name)) for f in fields(thing) if f.name not in skipped
        }
    if isinstance(thing, Mapping):
        return {key: value(entry) for key, entry in thing.items()}
    return list(map(value, thing)) if isinstance(thing, tuple) else thing


def reread(made, **options):
    return resolve(parse_instance(as_instance(made, **options).to_dict()))


def edited(made, rng):
    def some(things):
        return [thing for thing in things if rng.random() < 0.4]

    hosts = [host.name for host in some(made.hosts[1:])]
    match rng.randrange(9):
        case 0:
            return made.remove_hosts(hosts)
        case 1:
            return made.disable_hosts(hosts)
        case 2:
            return made.evict(some(made.servers))
        case 3:
            placements = planner.simulate(made).placements[:20]
            return made.commit(some(check(made, placements).valid))
        case 4:
            return made.add_hosts(rng.choice(own_host_types(made)).copies(rng.randrange(3)))
        case 5:
            new = made.guest(rng.choice(made.flavors).name, name=f"new-{rng.random()}", value=0.1)
            return made.with_requests([*some(made.requests), new])
        case 6:
            ratio = InventoryChange(resource="MEMORY_MB", allocation_ratio=rng.choice([0.5, 3]))
            return with_inventory(made, ratio)
        case 7:
            # No file can say that a server holds none of the devices that its host has for it.
            lacking = (s for s in made.servers if s.demand.devices and not s.placement.pci)
            unsayable = {server.placement.host for server in lacking}
            models = gpu_models(made.gpu_models)
            changes = {
                name: {card.name: rng.choice(maximal_layouts(models[card.model])) for card in cards}
                for name, cards in some(idle_cards(made).items())
                if name not in unsayable
            }
            return relaid(made, changes)
    first = made.hosts[0]
    root = replace(first.hardware.root, traits=first.hardware.root.traits | {"CUSTOM_NEW"})
    changed = replace(first, cost=7, hardware=replace(first.hardware, root=root))
    return replace(made, hosts=(changed, *made.hosts[1:]))


@pytest.mark.parametrize("source", FILES)
def test_a_file_comes_back_as_it_was(source):
    instance = file_of(source)
    assert as_instance(resolve(instance)).to_json() == instance.to_json()


@pytest.mark.parametrize("source", FILES)
def test_an_edited_cloud_resolves_to_an_equal_one(source):
    made, rng = resolve(file_of(source)), random.Random(FILES.index(source))
    for _ in range(6):
        made = edited(made, rng)
        assert value(reread(made)) == value(made)
    assert value(reread(made, spelt_out=("hosts", "servers", "requests"))) == value(made)


def test_what_the_model_does_not_need_is_kept():
    instance = parse_instance(
        document(
            description="text",
            notes=["a note"],
            hosts=[host(name="a-1"), host(name="a-2"), host(name="none", count=0)],
            aggregates=[{"name": "all", "hosts": ["none", "a-2", "a-1"]}],
            server_groups=[{"name": "g", "policy": "anti-affinity", "max_server_per_host": 1}],
            servers=[guest(host="a-1", arrive=1, depart=2, resources={"VCPU": 4})],
            requests=[guest(availability_zone="nova", ports=[{"physical_network": "n"}])],
        )
    )
    assert as_instance(resolve(instance)).to_dict() == instance.to_dict()


def test_copies_fold_as_far_as_their_names_allow():
    made = cloud(hosts=[host(count=4)], aggregates=[{"name": "all", "hosts": ["compute"]}])
    made = made.remove_hosts(["compute-3"])
    written = as_instance(made.add_hosts(own_host_types(made)[0].copies(2)))
    entries = [(entry.name, entry.count) for entry in written.hosts]
    assert entries == [("compute", 2), ("compute-4", None), ("new-compute", 2)]
    assert len(written.aggregates[0].hosts) == 5


def test_an_assumption_that_an_edit_would_shift_is_stated_and_still_warned_of():
    made = cloud(flavors=[flavor(PINNED)], servers=[guest(name="old", host="compute", count=2)])
    again = reread(made.evict(made.servers[:1]))
    assert [server.placement.cells for server in again.servers] == [(1,)]
    [warning] = again.warnings
    assert "old-2; they are assumed" in warning
