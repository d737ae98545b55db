"""A running cloud in which guests can be booted and deleted."""

import unittest
import uuid
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from nova import objects
from nova.tests.functional.api.client import OpenStackApiException

from tests.nova.oracle.live.document import Json, Refused, check_fields, copies
from tests.nova.oracle.live.observer import Observer


class Cloud(Observer):
    """Get one through `run`, which also takes it down again."""

    def start(self) -> None:
        self.start_services()
        self.add_hosts()
        self.add_definitions()
        self.observe()
        for spec in copies(self.instance.get("servers", [])):
            server, got = self.boot(spec)
            stated = [key for key in ("host", "cells", "pci", "providers") if key in spec]
            if not server or any(got[key] != spec[key] for key in stated):
                raise Refused(f"server {spec['name']}: Nova does not put it as stated: {got}")
        self.record_failed_builds()  # only now, since a build that succeeds clears the count
        self.disable_hosts()

    def delete(self, server: str, host: str) -> None:
        self.api.delete_server(server)
        self.audit(host)

    def new_port(self, wanted: Json, project: str) -> Json:
        """An SR-IOV port in Nova's stand-in for Neutron, on a network of its own."""
        owner = {"tenant_id": project, "project_id": project}
        network = self.neutron.network_1 | owner | {"id": str(uuid.uuid4())}
        network["provider:network_type"] = "vlan"
        network["provider:physical_network"] = wanted["physical_network"]
        port = deepcopy(self.neutron.port_1) | owner | {"id": str(uuid.uuid4())}
        port |= {"network_id": network["id"], "binding:vnic_type": "direct"}
        port["numa_affinity_policy"] = wanted.get("numa_policy")
        self.neutron._networks[network["id"]], self.neutron._ports[port["id"]] = network, port
        return {"port": port["id"]}

    def server_body(self, request: Json) -> Json:
        properties = dict(request.get("image_properties", {}))
        source = str(uuid.uuid4())
        server = {"name": request["name"], "flavorRef": f"flavor-{request['flavor']}"}
        if request.get("boot_from_volume"):
            self.cinder.volumes[source] = {
                "id": source,
                "display_name": source,
                "size": 1,
                "bootable": True,
                "multiattach": False,
                "volume_image_metadata": properties,
            }
            root = {"source_type": "volume", "destination_type": "volume", "boot_index": 0}
            server["block_device_mapping_v2"] = [root | {"uuid": source}]
        else:
            image = {"id": source, "name": "image", "size": 0, "properties": properties}
            self.glance.create(None, image | {"disk_format": "raw", "container_format": "bare"})
            server["imageRef"] = source
        if "host" in request:
            server["availability_zone"] = (
                f"{request.get('availability_zone', '')}:{request['host']}"
            )
        elif request.get("availability_zone"):
            server["availability_zone"] = request["availability_zone"]
        ports = [
            self.new_port(wanted, request.get("project", "default"))
            for wanted in request.get("ports", [])
            for _ in range(wanted.get("count", 1))
        ]
        body = {"server": server | {"networks": ports or "none"}}
        if request.get("group"):
            if request["group"] not in self.groups:
                raise Refused(f"{request['name']}: no server group is named {request['group']}")
            body["os:scheduler_hints"] = {"group": self.groups[request["group"]]}
        return body

    def boot(self, request: Json) -> tuple[str | None, Json]:
        """The server's id and its placement, or None and its rejection."""
        name = request["name"]
        step = self.step = {"filters": {}, "weights": {}, "attempts": [], "failed_claims": {}}
        self.api.project_id = request.get("project", "default")
        try:
            server = self.api.post_server(self.server_body(request))["id"]
        except OpenStackApiException as error:
            if "availability zone is not available" not in error.response.text:
                raise Refused(f"{name}: Nova's API refuses it: {error.response.text}") from None
            return None, {"request": name, "stage": "prefilter", "reason": "No such zone is up."}
        while self.builds:
            self.builds.pop(0).result()
        if self.refusal:
            raise Refused(f"{name}: {self.refusal}")
        for host in step["attempts"]:
            self.audit(host)
        shown = self.api.get_server(server)
        active = shown["status"] == "ACTIVE"
        if len(step["attempts"]) != len(step["failed_claims"]) + active:
            raise Refused(f"{name}: a build failed outside its claim: {shown.get('fault', step)}")
        if active:
            return server, {"request": name} | self.placement_of(server)
        reason = shown["fault"]["message"].replace(server, name).strip()
        if step["attempts"]:
            stage = "claim"
        elif step["weights"] or not reason.startswith(("No valid host", "ServerGroup")):
            raise Refused(f"{name}: Nova failed instead of deciding: {shown['fault']}")
        elif not step.get("placement"):
            stage = "placement" if "placement" in step else "prefilter"
        else:
            stage = next(key for key, left in step["filters"].items() if not left)
        return None, {"request": name, "stage": stage, "reason": reason}

    def placement_of(self, server: str) -> Json:
        guest = objects.Instance.get_by_uuid(self.admin, server, ["numa_topology"])
        devices = objects.PciDeviceList.get_by_instance_uuid(self.admin, server)
        held = self.placement_call("get", f"/allocations/{server}")["allocations"]
        return {
            "host": guest.host,
            "cells": [cell.id for cell in guest.numa_topology.cells] if guest.numa_topology else [],
            "pci": dict(Counter(d.label for d in sorted(devices, key=lambda d: d.address))),
            "providers": {
                name.partition("/")[2]: dict(sorted(held[provider]["resources"].items()))
                for provider, name in self.providers.items()
                if provider in held and "/" in name
            },
        }


def run(instance: Json, conf: Path | None, job: Callable[[Cloud], Any]) -> Any:
    """What `job` returns for a started cloud. Nova's fixtures live only within a test case."""
    check_fields(instance, "instance", "$")
    if instance.get("format", 1) != 1:
        raise Refused("$.format: only format 1 is known")
    outcome: Json = {}

    class Session(Cloud):
        def runTest(self) -> None:
            try:
                self.start()
                outcome["result"] = job(self)
            except Refused as error:
                outcome["refused"] = str(error)
            except OpenStackApiException as error:
                outcome["refused"] = f"Nova's API refuses it: {error.response.text}"

    report = unittest.TestResult()
    Session(instance, conf).run(report)
    if "refused" in outcome:
        raise Refused(outcome["refused"])
    if not report.wasSuccessful():
        raise RuntimeError("".join(text for _, text in report.errors + report.failures))
    return outcome["result"]
