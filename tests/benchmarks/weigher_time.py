"""RoomWeigher against all of Nova's own weighers, on 1,000 hosts in distinct states.

NOVA_PYTHON names a Python that has Nova; `make parity` makes the default one.
"""

import json
import os
import subprocess

from instances.formats.files import write_text
from instances.formats.schema import parse_instance
from instances.nova.reader import read_nova_conf
from instances.resolve import resolve
from planner.commands.tune.folder import folder_files
from solvers import Budget, NovaPolicy, WeigherFitter
from tests import research_years
from tests.nova.room import clouds

COLUMNS = "Cloud", "Flavors weighed", "Request", "Nova's weighers", "RoomWeigher", "Ratio"


def cloud_rows(name, instance, present, folder):
    cloud = resolve(parse_instance(instance))
    # The time does not depend on the weights, so the fit is cut short.
    policy = WeigherFitter(cloud, NovaPolicy(name, present)).fit(Budget(0.1)).policy
    conf = folder_files(policy, present, False, cloud.pci_aliases)["nova.conf"]
    write_text(folder / "nova.conf", conf)
    write_text(folder / "instance.json", json.dumps(instance | {"requests": []}))
    python = os.environ.get("NOVA_PYTHON", ".venv-nova/bin/python")
    command = [python, "-m", "tests.nova.room.timing", folder]
    pairs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    half = len(pairs) // 2
    own = sum(pair[0] for pair in pairs) / len(pairs)
    for request, some in (
        ("first after a restart", pairs[:1]),
        ("first of a flavor, mean", pairs[1:half]),
        ("first of a flavor, slowest", [max(pairs[1:half], key=lambda pair: pair[1])]),
        ("later", pairs[half:]),
    ):
        room = sum(pair[1] for pair in some) / len(some)
        times = f"{own * 1000:.0f} ms", f"{room * 1000:.0f} ms", f"{room / own:.1f}"
        yield name, len(policy.config.room_flavors), request, *times


def rows(data, scratch):
    research = research_years.shipped_year(), read_nova_conf(research_years.CONF)
    yield from cloud_rows("Research cloud", *research, scratch)
    yield from cloud_rows("NUMA and PCI", clouds.instance(1), clouds.present_config(1), scratch)
