"""Keystone, Nova and Placement on loopback, with pages of two and faults on demand."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PASSWORD, TOKEN = "hunter2-in-the-clouds", "gAAAA-a-secret-token"
PAGE = 2
NODES, SERVERS = range(3), range(5)
FLAVOR = {"vcpus": 2, "ram": 1024, "disk": 0, "swap": 0, "extra_specs": {}}
UNITS = {"reserved": 0, "min_unit": 1, "step_size": 1, "allocation_ratio": 1.0}


class MockCloud(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.faults = {}
        """The end of a path to a status, `cut` or `short`, or to a list of those in turn."""
        self.on_listing = lambda: None
        self.lists = _lists()
        self.newest = "2.100"
        self.generations = dict.fromkeys(NODES, 1)
        self.allocations = {n: {} for n in NODES}
        for n in SERVERS:
            self.allocations[n % 3][f"vm-{n}"] = {"resources": {"VCPU": 2, "MEMORY_MB": 1024}}

    def answer(self, path, query):
        match path.strip("/").split("/"):
            case ["identity", "v3", "auth", "tokens"]:
                return self._token()
            case ["compute"]:
                return {"version": self._version("v2.1", "compute", "2.1", self.newest)}
            case ["placement"]:
                return {"versions": [self._version("v1.0", "placement", "1.0", "1.39")]}
            case ["placement", "resource_providers"]:
                self.on_listing()
                listed = [
                    {"uuid": f"rp-{n}", "name": f"cmp{n}.example.org", "generation": generation}
                    for n, generation in self.generations.items()
                ]
                return {"resource_providers": listed}
            case ["placement", "resource_providers", uuid, part]:
                totals = {"VCPU": 8, "MEMORY_MB": 8192}
                stock = {r: UNITS | {"total": n, "max_unit": n} for r, n in totals.items()}
                held = self.allocations[int(uuid[3:])]
                return {part: {"inventories": stock, "allocations": held}.get(part, [])}
            case ["compute", "os-server-groups"]:
                groups = [
                    {
                        "id": f"g-{n}",
                        "name": "apart",
                        "policy": "anti-affinity",
                        "rules": {"max_server_per_host": 2},
                        "members": [f"vm-{n}"],
                    }
                    for n in range(3)
                ]
                return {"server_groups": groups[int(query["offset"]) :][:PAGE]}
            case ["compute", name, *_]:
                key = name.removeprefix("os-")
                return _page(key, [] if "deleted" in query else self.lists.get(key, []), query)
        return {"version": self._version("v3.14", "identity/v3", "", "")}

    def _version(self, name, path, least, most):
        links = [{"rel": "self", "href": f"{self.url}/{path}/"}]
        versions = {"min_version": least, "max_version": most}
        return {"id": name, "status": "CURRENT", "links": links} | versions

    def _token(self):
        catalog = [
            {"type": kind, "endpoints": [{"interface": "public", "url": f"{self.url}/{kind}"}]}
            for kind in ("compute", "placement")
        ]
        return {"token": {"expires_at": "2999-01-01T00:00:00Z", "catalog": catalog, "methods": []}}


def _page(key, entries, query):
    ids = [entry.get("id") for entry in entries]
    page = entries[ids.index(query["marker"]) + 1 if "marker" in query else 0 :][:PAGE]
    page = [entry for entry in page if not entry.get("dropped")]
    links = [
        {"rel": "next", "href": f"/elsewhere?marker={last['id']}"} for last in page[PAGE - 1 :]
    ]
    return {key: page, f"{key}_links": links}


def _lists():
    return {
        "hypervisors": [
            {
                "id": f"rp-{n}",
                "hypervisor_hostname": f"cmp{n}.example.org",
                "service": {"host": f"cmp{n}"},
                "status": "enabled",
                "state": "down" if n == 2 else "up",
                "hypervisor_version": 8000000,
            }
            for n in NODES
        ],
        "flavors": [FLAVOR | {"id": name, "name": name} for name in ("small", "b", "c")],
        "servers": [
            {
                "id": f"vm-{n}",
                "name": f"web{n}",
                "status": "ACTIVE",
                "OS-EXT-SRV-ATTR:host": f"cmp{n % 3}",
                "OS-EXT-SRV-ATTR:hypervisor_hostname": f"cmp{n % 3}.example.org",
                "flavor": FLAVOR | {"original_name": "small"},
                "image": {"id": "image"},
            }
            for n in SERVERS
        ],
        "migrations": [
            {"id": status, "uuid": status, "status": status, "instance_uuid": "vm-0"}
            for status in ("completed", "error", "running")
        ],
    }


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        cloud, url = self.server, urlsplit(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        cloud.seen.append((self.command, url.path, self.headers.get("OpenStack-API-Version")))
        faults = (
            fault for end, fault in cloud.faults.items() if url.path.rstrip("/").endswith(end)
        )
        fault = next(faults, None)
        if isinstance(fault, list):
            fault = fault.pop(0) if fault else None
        reply = cloud.answer(url.path, dict(parse_qsl(url.query)))
        if isinstance(fault, int):
            reply = {"error": {"message": f"token {TOKEN} and password {PASSWORD} are no good"}}
        body = json.dumps(reply).encode()
        sent = body[: len(body) // 2] if fault in ("cut", "short") else body
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(sent if fault == "short" else body)))
        self.send_header("X-Subject-Token", TOKEN)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(sent)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
