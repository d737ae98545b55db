"""Small clouds to ask about."""

import planner


def host(name="h", vcpus=8, memory=16384, **more):
    return {"name": name, "inventories": {"VCPU": vcpus, "MEMORY_MB": memory}} | more


def two_cells(name="h", **cell):
    cells = [{"id": n, "dedicated_cpus": 8, "memory_mb": 16384} | cell for n in (0, 1)]
    return {"name": name, "inventories": {"PCPU": 16, "MEMORY_MB": 32768}, "cells": cells}


def cloud(hosts, specs=None, vcpus=4, ram=4096, **more):
    flavor = {"name": "f", "vcpus": vcpus, "ram": ram, "extra_specs": specs or {}}
    return {"hosts": hosts, "flavors": [flavor, {"name": "tiny", "vcpus": 1, "ram": 512}]} | more


def ask(document, **options):
    return planner.explain(document, flavor="f", **options)


def fixes(report):
    return {fix.kind: fix for fix in report.fixes}


def conf(tmp_path, text):
    (tmp_path / "nova.conf").write_text(text)
    return tmp_path / "nova.conf"


_A100 = {"vendor_id": "10de", "product_id": "20b5"}
ONE_GUEST_ON_EACH_HOST = {
    "hosts": [host(vcpus=32, memory=131072, count=4, cost=1000, pci=[{"name": "gpu", **_A100}])],
    "pci_aliases": [{"name": "a100", **_A100}],
    "flavors": [
        {"name": "s", "vcpus": 2, "ram": 4096},
        {"name": "big", "vcpus": 32, "ram": 131072},
        {"name": "g", "vcpus": 2, "ram": 4096, "extra_specs": {"pci_passthrough:alias": "a100:1"}},
    ],
    "servers": [{"name": s, "flavor": "s", "host": f"h-{n}"} for n, s in enumerate("abcd", 1)],
}
