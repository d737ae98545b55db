"""Run by Nova's own Python: the CPU seconds of its weighers and of RoomWeigher on 1,000 hosts.

It takes a folder with instance.json and nova.conf, and prints a pair for each request.
"""

import json
import random
import sys
import time
from pathlib import Path

from tests.nova.room.nova_objects import candidate, configure, host_state, request_spec

# isort: split
from nova.conf import CONF
from nova.scheduler import weights

from room_weigher.weigher import RoomWeigher
from tests.nova.oracle.live.document import copies

HOSTS, FLAVORS = 1000, 8


def used_hosts(instance, rng):
    """No two have the same free memory. At most half of each is in use, so most flavors fit."""
    specs, states = copies(instance["hosts"]), []
    for number in range(HOSTS):
        spec = specs[number % len(specs)]
        names = {spec["name"], spec["set"]}
        aggregates = [a for a in instance.get("aggregates", []) if names.intersection(a["hosts"])]
        state = host_state(spec | {"name": f"host{number}"}, aggregates)
        state.free_ram_mb -= 8 * number
        state.num_instances = rng.randint(1, 9)
        state.vcpus_used = rng.randint(0, state.vcpus_total // 2)
        for cell in state.numa_topology.cells if state.numa_topology else ():
            cell.pinned_cpus = set(sorted(cell.pcpuset)[: rng.randint(0, len(cell.pcpuset) // 2)])
            cell.memory_usage = rng.randint(0, cell.memory // 2)
            state.vcpus_used += len(cell.pinned_cpus)
        states.append(state)
    return states


def seconds(weighers, states, spec):
    wanted = spec.pci_requests.requests if CONF.filter_scheduler.pci_in_placement else ()
    vendors = {request.spec[0].get("vendor_id") for request in wanted}
    for state in states:
        pools = (pool for pool in state.pci_stats.pools if pool["vendor_id"] in vendors)
        state.allocation_candidates = [candidate(state, pool) for pool in pools]
    started = time.process_time()
    weights.HostWeightHandler().get_weighed_objects(weighers, states, spec)
    return time.process_time() - started


def main():
    folder = Path(sys.argv[1])
    instance = json.loads((folder / "instance.json").read_text())
    configure(folder / "nova.conf")
    states = used_hosts(instance, random.Random(1))
    own, room = [kind() for kind in weights.all_weighers()], RoomWeigher()
    specs = [request_spec(flavor) for flavor in instance["flavors"][-FLAVORS:]]
    seconds(own, states, specs[0])  # Nova's weighers import and cache on their first call.
    pairs = [[seconds(w, states, spec) for w in (own, [room])] for spec in specs * 2]
    assert not room._logged, room._logged
    print(json.dumps(pairs))


if __name__ == "__main__":
    main()
