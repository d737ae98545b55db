"""One cloud as the real services described it, and what its imports get wrong."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

from instances.formats.json_file import read_json
from tests.openstack import clouds
from tests.openstack.front import reply

RECORDINGS = Path(__file__).parent / "recordings"
FOLDER = Path(os.environ.get("OPENSTACK_RECORDINGS", RECORDINGS)).resolve()
FORMS = {"json": ".json", "csv": ".csv", "table": ".txt"}


def exchange_key(path, versions):
    return f"{path} {versions.get('OpenStack-API-Version', '')}".strip()


class Recording:
    def __init__(self, folder):
        self.folder = folder
        self.conf, self.database = folder / "nova.conf", folder / "cell1.tsv"
        self.exchanges = read_json(folder / "exchanges.json")
        self.truth = read_json(folder / "truth.json")

    def get(self, path, versions):
        key = exchange_key(path, versions)
        return self.exchanges.get(key) or reply(404, {"not recorded": key})

    def saved(self, form, parent):
        """The folder that the collection script left. `yoga` is the JSON of Yoga's client."""
        folder = parent / form
        folder.mkdir()
        file = "yoga-json.json" if form == "yoga" else f"client-{form}.json"
        for name, text in read_json(self.folder / file).items():
            (folder / name).write_text(text)
        return folder

    def usages(self):
        """Placement's own figures, by provider."""
        held = {name: dict(+Counter(used)) for name, used in self.truth["usages"].items()}
        return {name: used for name, used in held.items() if used}

    def boots(self):
        """What Nova did next. A device's provider and the host's own follow from the rest."""
        boots = []
        for boot in self.truth["boots"]:
            if "stage" in boot:
                boots.append({"request": boot["request"], "stage": boot["stage"]})
            else:
                mdevs = {name: held for name, held in boot["providers"].items() if "_pci_" in name}
                boots.append(boot | {"providers": mdevs})
        return boots


def usages(cloud, in_placement):
    """What an imported cloud holds, under the names of Placement's providers."""
    held = [(s.placement, s.resources) for s in cloud.servers]
    held += [(allocation, allocation.resources) for allocation in cloud.allocations]
    found = defaultdict(Counter)
    for seat, own in held:
        host = cloud.hosts[cloud.host_index[seat.host]]
        node = host.hypervisor_hostname
        found[node].update(own)
        for child, amounts in seat.providers.items():
            found[f"{node}_{child}"].update(amounts)
        for pool in host.hardware.pools if in_placement else ():
            address = pool.name[:-1] + "0" if pool.device_type == "type-VF" else pool.name
            found[f"{node}_{address}"][pool.resource_class] += seat.pci.get(pool.name, 0)
    return {name: dict(+used) for name, used in found.items() if +used}


def with_next_requests(path):
    requests = clouds.named("new", clouds.NEXT)
    path.write_text(json.dumps(read_json(path) | {"requests": requests}))
    return path


def boots(cloud, result):
    """A simulation's result in the terms of `Recording.boots`."""
    found = {
        r["request"]: {key: r[key] for key in ("request", "stage")} for r in result["rejected"]
    }
    for seat in result["placements"]:
        host = cloud.hosts[cloud.host_index[seat["host"]]]
        devices = [
            [pool.vendor_id, pool.product_id, pool.cell]
            for pool in host.hardware.pools
            for _ in range(seat["pci"].get(pool.name, 0))
        ]
        children = {f"{host.hypervisor_hostname}_{c}": a for c, a in seat["providers"].items()}
        where = {key: seat[key] for key in ("request", "host", "cells")}
        found[seat["request"]] = where | {"devices": sorted(devices), "providers": children}
    return [found[request.name] for request in cloud.requests]
