"""Run by Nova's own Python, with unittest: broken options and odd facts never fail a boot."""

import json
import logging
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from tests.nova.room.nova_objects import candidate, configure, host_state, request_spec

# isort: split
from nova import objects
from nova.conf import CONF
from nova.scheduler import weights
from nova.scheduler.host_manager import HostState

from room_weigher import weigher
from room_weigher.score import HostWeights

GPU = {"vendor_id": "10de", "product_id": "20b5"}
CURVES = {"part_of_device": [], "short_of_cpus": [0, 0, 0], "short_of_memory": [0, 0, 0]}
HOST = json.dumps(dict.fromkeys(HostWeights._fields, 0) | CURVES)
RATES = {"units": 1, "cpus": 0, "memory": 0, "each": 0}
DEVICE = json.dumps({"name": "gpu", "pci": GPU, **RATES})
PAIR = {"name": "pair", "vcpus": 1, "memory": 1, "cells": 1, "kinds": ["gpu"], "devices": 2}
FLAVORS = {"name": "big", "vcpus": 8, "memory": 1024, "each": 1}, PAIR | {"near": True, "each": 10}
GOOD = f"host = {HOST}\ndevice = {DEVICE}\n" + "".join(
    f"flavor = {json.dumps(f)}\n" for f in FLAVORS
)
SMALL = {"vcpus": 2, "ram": 512}
WITH_GPU = SMALL | {"extra_specs": {"pci_passthrough:alias": "gpu:1"}}


def plain(vcpus, **more):
    return host_state({"name": "h", "inventories": {"VCPU": vcpus, "MEMORY_MB": 8192}, **more})


def with_gpus():
    """Two GPUs on cell 0, which a pair can use, and a lone one on cell 1."""
    cells = [{"id": n, "shared_cpus": 2, "dedicated_cpus": 4, "memory_mb": 4096} for n in (0, 1)]
    return plain(4, cells=cells, pci=[GPU | {"cell": n, "count": 2 - n} for n in (0, 1)])


class RoomWeigherInNova(unittest.TestCase):
    def start(self, options=GOOD):
        conf = Path(self.enterContext(tempfile.TemporaryDirectory()), "nova.conf")
        conf.write_text(
            "[DEFAULT]\ntransport_url = rabbit://nova:hunter2@mq\n"
            "[filter_scheduler]\npci_in_placement = true\n"
            f"[pci]\nalias = {json.dumps({'name': 'gpu', **GPU})}\n[room_weigher]\n{options}"
        )
        configure(conf)
        self.log = self.enterContext(mock.patch.object(weigher, "LOG"))
        [loaded] = weights.HostWeightHandler().get_matching_classes(
            [f"{weigher.__name__}.RoomWeigher"]
        )
        self.weigher = loaded()

    def raw(self, states, spec):
        return self.weigher.weigh_objects([weights.WeighedHost(s, 0.0) for s in states], spec)

    def test_a_host_loses_the_places_that_the_guest_spoils(self):
        self.start()
        hosts = [plain(8), plain(10), plain(17)]
        self.assertEqual(self.raw(hosts, request_spec(SMALL)), [-1, 0, -1])
        self.log.error.assert_not_called()

    def test_the_next_instance_of_a_request_sees_the_last(self):
        self.start()
        host, spec = plain(10), request_spec(SMALL)
        self.assertEqual(self.raw([host], spec), [0])
        host.consume_from_request(spec)
        self.assertEqual(self.raw([host], spec), [-1])

    def test_broken_options_log_once_and_give_0(self):
        for options in (
            "",
            "host =\n",
            "host = {}\n",
            f"{GOOD}flavor = [1]\n",
            f"{GOOD}    password = hunter2\n",
            f"{GOOD}flavor = $nowhere\n",
            f"{GOOD}host = $host\n",
            f"{GOOD}host = $transport_url\n",
            f"{GOOD}weight_multiplier = much\n",
            f"{GOOD}weight_multiplier = nan\n",
            GOOD.replace('"each": 1}', '"each": NaN}'),
            GOOD.replace('"vcpus": 8', '"vcpus": 1e-320'),
        ):
            with self.subTest(options):
                self.start(options)
                hosts, spec = [plain(8), plain(10)], request_spec(SMALL)
                for _ in range(2):
                    ranked = weights.HostWeightHandler().get_weighed_objects(
                        [self.weigher], hosts, spec
                    )
                    self.assertEqual([host.weight for host in ranked], [0, 0])
                self.log.error.assert_called_once()
                CONF.log_opt_values(self.log, logging.DEBUG)  # A service does so as it starts.
                own = [str(call) for call in self.log.mock_calls if "oom" in str(call)]
                self.assertGreater(len(own), 1)
                self.assertNotIn("hunter2", "".join(own))

    def test_a_proposal_logs_once_and_gives_0(self):
        self.start(f"{GOOD}device = {json.dumps({'name': 'v', 'resource_class': 'VGPU', **RATES})}")
        for _ in range(2):
            self.assertEqual(self.raw([plain(8), plain(10)], request_spec(SMALL)), [0, 0])
        self.log.error.assert_called_once()

    def test_bare_hosts_and_requests_are_read(self):
        """An Ironic node reports no CPUs or memory, and an old request lacks fields."""
        self.start()
        pinned = SMALL | {"extra_specs": {"hw:cpu_policy": "dedicated", "hw:numa_nodes": "2"}}
        bare = objects.RequestSpec(flavor=objects.Flavor(vcpus=0, memory_mb=0))
        for spec in request_spec(pinned), request_spec(WITH_GPU), bare:
            self.assertEqual(self.raw([HostState("ironic", "node", None), plain(4)], spec), [0, 0])
        self.log.error.assert_not_called()

    def test_an_unreadable_host_does_not_win(self):
        self.start()
        odd = plain(10)
        odd.numa_topology = objects.NUMATopology(cells=[objects.NUMACell(id=0)])
        for _ in range(2):
            self.assertEqual(self.raw([odd, plain(8), plain(10)], request_spec(SMALL)), [-1, -1, 0])
        self.log.error.assert_called_once()

    def test_an_unreadable_request_gives_0(self):
        self.start()
        self.assertEqual(self.raw([plain(8), plain(10)], objects.RequestSpec()), [0, 0])
        self.log.error.assert_called_once()

    def order(self, flavor, cpus):
        host = with_gpus()
        pairs = zip(host.pci_stats.pools, cpus, strict=True)
        given = host.allocation_candidates = [candidate(host, *pair) for pair in pairs]
        self.raw([host], request_spec(flavor))
        return [given.index(one) for one in host.allocation_candidates]

    def test_the_candidate_that_spares_the_pair_comes_first(self):
        self.start()
        self.assertEqual(self.order(WITH_GPU, ["VCPU"] * 3), [2, 0, 1])

    def test_a_multiplier_of_0_leaves_the_candidates_alone(self):
        self.start(f"{GOOD}weight_multiplier = 0\n")
        self.assertEqual(self.order(WITH_GPU, ["VCPU"] * 3), [0, 1, 2])

    def test_the_fallback_of_a_pinned_guest_stays_last(self):
        self.start()
        pinned = SMALL | {"extra_specs": WITH_GPU["extra_specs"] | {"hw:cpu_policy": "dedicated"}}
        self.assertEqual(self.order(pinned, ["PCPU", "PCPU", "VCPU"]), [0, 1, 2])

    def test_memory_is_bounded(self):
        self.enterContext(mock.patch.multiple(weigher, _KEPT_STATES=4, _KEPT_SCORES=4))
        self.start()
        hosts = [plain(vcpus) for vcpus in range(10, 30)]
        for ram in range(1, 20):
            self.assertEqual(self.raw(hosts, request_spec(SMALL | {"ram": ram}))[0], 0)
        self.assertEqual(self.weigher._scorer._scores.cache_info().currsize, 4)
