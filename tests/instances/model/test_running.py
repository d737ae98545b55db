"""Running servers: what the file states is kept, and what it leaves out is assumed aloud."""

import pytest

from instances.errors import InputError
from tests.instances.documents import PINNED, VF, cloud, flavor, guest, host

SPECS = PINNED | {"pci_passthrough:alias": "vf:1", "resources:VGPU": 1}
STATED = {"cells": [1], "pci": {"nic1": 1}, "providers": {"card1": {"VGPU": 1}}}


def running(**server):
    pci = [{"name": f"nic{n}", **VF, "cell": n} for n in (0, 1)]
    providers = [{"name": f"card{n}", "inventories": {"VGPU": 1}} for n in (0, 1)]
    return cloud(
        hosts=[host(pci=pci, providers=providers)],
        pci_aliases=[{"name": "vf", **VF}],
        flavors=[flavor(SPECS)],
        servers=[guest(name="old", host="compute", **server)],
    )


def test_a_stated_placement_is_kept_without_a_warning():
    made = running(**STATED)
    [server] = made.servers
    assert STATED.items() <= server.placement.to_dict().items()
    assert server.resources == {"PCPU": 4, "MEMORY_MB": 4096}
    assert made.warnings == ()


def test_assumptions_find_room_and_are_named():
    made = running(count=2)
    assert [(s.placement.cells, s.placement.pci, *s.placement.providers) for s in made.servers] == [
        ((0,), {"nic0": 1}, "card0"),
        ((1,), {"nic1": 1}, "card1"),
    ]
    [warning] = made.warnings
    assert "old-1, old-2; they are assumed" in warning


def test_a_server_with_no_choice_needs_no_warning():
    assert cloud(servers=[guest(host="compute")]).warnings == ()


def test_a_departure_is_not_ignored_silently():
    [warning] = running(**STATED, depart=5).warnings
    assert "`depart` of old is not used" in warning


@pytest.mark.parametrize(
    ("changes", "place", "cause"),
    [
        ({"cells": [2]}, "cells", "no cell 2"),
        ({"cells": [0, 1]}, "cells", "has 1 guest cells"),
        ({"pci": {"nic": 1}}, "pci", "did you mean"),
        ({"providers": {"card1": {"PGPU": 1}}}, "providers.card1", "did you mean 'VGPU'?"),
    ],
)
def test_an_impossible_placement_is_refused(changes, place, cause):
    with pytest.raises(InputError) as caught:
        running(**STATED | changes)
    assert caught.value.place == f"servers[0].{place}"
    assert cause in caught.value.cause
