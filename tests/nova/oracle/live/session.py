"""Keep a cloud running, and answer calls about it: one JSON line in, one out."""

import argparse
import json
import sys
import time
import traceback
import uuid
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from nova import context, objects
from nova.db.api import api as api_database
from nova.db.main import api as database
from nova.tests.functional.api.client import OpenStackApiException
from oslo_utils import timeutils

from tests.nova.oracle.live.cloud import Cloud, run
from tests.nova.oracle.live.document import Json
from tests.nova.oracle.live.trials import ask_to_move, discard, give_status

ADMIN = {
    "Accept": "application/json",
    "X-Auth-Token": "admin",
    "X-Auth-User": "admin",
    "X-Auth-Project-Id": "default",
    "X-Roles": "admin,member,reader",
}


class Calls:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud

    def get(self, path: str, headers: Json, public: str) -> Json:
        """The reply to a GET of /compute/… or /placement/…, with links that start at `public`."""
        nova = urlsplit(self.cloud.api.base_url).hostname
        placement = urlsplit(self.cloud.placement.fixture.endpoint).hostname
        of_nova = path.startswith("/compute")
        url = f"{nova}{path.removeprefix('/compute')}" if of_nova else f"{placement}{path}"
        reply = requests.get(f"http://{url}", headers=ADMIN | headers, allow_redirects=False)
        body = reply.text.replace(f"http://{nova}", f"{public}/compute")
        body = body.replace(f"http://{placement}", public)
        versions = {k.lower(): v for k, v in reply.headers.items() if "api-version" in k.lower()}
        return {"status": reply.status_code, "headers": versions, "body": body}

    def limit_pages(self, size: int) -> None:
        self.cloud.flags(max_limit=size, group="api")

    def force_down(self, host: str, down: bool) -> None:
        if not down:  # as its nova-compute does when it starts again
            nodes = objects.ComputeNodeList.get_all_by_host(self.cloud.admin, host)
            manager = self.cloud.computes[host].manager
            manager._destroy_evacuated_instances(self.cloud.admin, {n.uuid: n for n in nodes})
        [service] = self.cloud.api.api_get(f"/os-services?host={host}").body["services"]
        self.cloud.api.api_put(f"/os-services/{service['id']}", {"forced_down": down})

    def _server(self, name: str) -> Json:
        [server] = self.cloud.api.api_get(f"/servers/detail?name=^{name}$").body["servers"]
        return server

    def _settled(self, name: str) -> Json:
        """The server, once it has no task and every host has counted its guests again."""
        while self._server(name)["OS-EXT-STS:task_state"]:
            time.sleep(0.05)
        for host in self.cloud.machines:
            self.cloud.audit(host)
        return self._server(name)

    def act(self, name: str, action: Json) -> str:
        """Send a server action, such as `migrate`, and give the host that the server ends on."""
        self.cloud.step = {"filters": {}, "weights": {}, "attempts": [], "failed_claims": {}}
        try:
            self.cloud.api.post_server_action(self._server(name)["id"], action)
        except OpenStackApiException as error:  # casts are calls here, so the API hears of it
            if "NoValidHost" not in error.response.text:
                raise
        return self._settled(name)["OS-EXT-SRV-ATTR:host"]

    def try_move(self, request: Json, status: str, operation: str, target: str) -> str:
        """Boot a server, give it a status, and ask for one move. Say why it stayed, or `moved`."""
        cloud = self.cloud
        server, outcome = cloud.boot(request)
        if not server:
            raise RuntimeError(f"the server does not boot: {outcome}")
        give_status(cloud, server, status)
        source = cloud.api.get_server(server)["OS-EXT-SRV-ATTR:host"]
        if operation == "restart":
            self.force_down(source, True)
        answer = ask_to_move(cloud, server, operation, target)
        if operation == "restart":
            self.force_down(source, False)
        discard(cloud, server)
        return answer

    def clear_failed_builds(self) -> Json:
        """Set each host's count of failed builds to 0, and give the counts that it had."""
        counts = {}
        for name, machine in self.cloud.machines.items():
            stats = self.cloud.computes[name].manager.rt.stats[machine.node]
            counts[name], stats["failed_builds"] = stats.get("failed_builds", 0), 0
            self.cloud.audit(name)
        return counts

    def placement_of(self, name: str) -> Json:
        return self.cloud.placement_of(self._server(name)["id"])

    def soft_delete(self, name: str) -> None:
        self.cloud.flags(reclaim_instance_interval=10**6)
        self.cloud.api.delete_server(self._server(name)["id"])
        self.cloud.flags(reclaim_instance_interval=0)

    def put_back(self, server: Json) -> None:
        """Undo an evacuation: delete the server, and boot its like on the host that it names."""
        self.cloud.api.delete_server(self._server(server["name"])["id"])
        for host in self.cloud.machines:
            self.cloud.audit(host)
        if self.cloud.boot(server)[1].get("host") != server["host"]:
            raise RuntimeError(f"{server['name']} is not back on its host")

    def leak(self, provider: str, resources: Json) -> str:
        """Allocate to a consumer that Nova does not know."""
        consumer = str(uuid.uuid4())
        body = {
            "allocations": {self.cloud.provider_uuids()[provider]: {"resources": resources}},
            "consumer_generation": None,
            "consumer_type": "INSTANCE",
            "project_id": "default",
            "user_id": "admin",
        }
        self.cloud.placement_call("put", f"/allocations/{consumer}", body)
        return consumer

    def usages(self) -> Json:
        return {
            name: self.cloud.placement_call("get", f"/resource_providers/{id_}/usages")["usages"]
            for name, id_ in sorted(self.cloud.provider_uuids().items())
        }

    def set_clock(self, time: str) -> None:
        """Stop the services' clock at this time, in UTC."""
        timeutils.set_time_override(timeutils.normalize_time(timeutils.parse_isotime(time)))

    def delete(self, name: str) -> None:
        server = self._server(name)
        self.cloud.api.delete_server(server["id"])
        if host := server["OS-EXT-SRV-ATTR:host"]:
            self.cloud.audit(host)

    def archive(self, before: str) -> None:
        """What `nova-manage db archive_deleted_rows --all-cells --before` does."""
        from nova.cmd.manage import DbCommands

        with redirect_stdout(sys.stderr):
            DbCommands().archive_deleted_rows(until_complete=True, before=before, all_cells=True)

    def query(self, statement: str, name: str = "cell1") -> Json:
        """Run SQL on a cell's database, or on `api`."""
        if name == "api":
            engine = api_database.get_engine()
        else:
            with context.target_cell(self.cloud.admin, self.cloud.cell_mappings[name]) as cell:
                engine = database.get_engine(context=cell)
        with engine.connect() as connection:
            result = connection.exec_driver_sql(statement)
            return {"columns": list(result.keys()), "rows": [list(row) for row in result]}

    def boot(self, request: Json) -> Json:
        """Where it lands, with devices and providers as the cloud itself names them."""
        server, outcome = self.cloud.boot(request)
        if not server:
            return outcome
        devices = objects.PciDeviceList.get_by_instance_uuid(self.cloud.admin, server)
        held = self.cloud.placement_call("get", f"/allocations/{server}")["allocations"]
        names = {id_: name for name, id_ in self.cloud.provider_uuids().items()}
        return {key: outcome[key] for key in ("request", "host", "cells")} | {
            "devices": sorted([d.vendor_id, d.product_id, d.numa_node] for d in devices),
            "providers": {names[id_]: entry["resources"] for id_, entry in held.items()},
        }


def answer(cloud: Cloud) -> Any:
    calls = Calls(cloud)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(calls, name)(*arguments)), file=sys.__stdout__, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instance", type=Path)
    parser.add_argument("conf", type=Path)
    args = parser.parse_args()
    try:
        run(json.loads(args.instance.read_text()), args.conf, answer)
    except Exception:  # Nova replaces the interpreter's own report with a log record
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
