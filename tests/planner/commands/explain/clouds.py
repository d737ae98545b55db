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
