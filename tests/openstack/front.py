"""A cloud's address on loopback: a stand-in for Keystone, in front of Nova and Placement."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

PUBLIC = "http://cloud.invalid"  # stands for the address in replies, since the port changes
PASSWORD, TOKEN = "correct-horse-battery", "token-of-the-stand-in"
VERSION_HEADERS = ("OpenStack-API-Version", "X-OpenStack-Nova-API-Version")
ENDPOINTS = {
    "identity": "/identity/v3",
    "compute": "/compute/v2.1",
    "placement": "/placement",
    "image": "/image",  # the client wants one before it lists servers
}


def reply(status, document, headers=None):
    return {"status": status, "headers": headers or {}, "body": json.dumps(document)}


def token():
    domain = {"id": "default", "name": "Default"}
    catalog = [
        {"type": kind, "endpoints": [{"interface": "public", "url": PUBLIC + path}]}
        for kind, path in ENDPOINTS.items()
    ]
    return {
        "methods": ["password"],
        "expires_at": "2999-01-01T00:00:00.000000Z",
        "user": {"id": "admin", "name": "admin", "domain": domain},
        "project": {"id": "default", "name": "admin", "domain": domain},
        "roles": [{"id": "admin", "name": "admin"}],
        "catalog": catalog,
    }


def images(path):
    if path.startswith("/image/v2/images"):
        return reply(200, {"images": []})
    links = [{"rel": "self", "href": f"{PUBLIC}/image/v2/"}]
    return reply(200, {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]})


class Handler(BaseHTTPRequestHandler):
    def parse_request(self):
        if understood := super().parse_request():
            self.server.seen.append((self.command, self.path))
        return understood

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/identity/v3/auth/tokens" and PASSWORD.encode() in sent:
            self.send(reply(201, {"token": token()}, {"X-Subject-Token": TOKEN}))
        else:
            self.send(reply(401, {"error": {"message": "Authentication is required."}}))

    def do_GET(self):
        if self.path.startswith("/image"):
            self.send(images(self.path))
        else:
            versions = {key: self.headers[key] for key in VERSION_HEADERS if key in self.headers}
            self.send(self.server.get(self.path, versions))

    def send(self, answer):
        """An answer with `cut` loses its second half on the way."""
        body = answer["body"].replace(PUBLIC, self.server.url).encode()
        self.send_response(answer["status"])
        standard = {"Content-Type": "application/json", "Content-Length": len(body)}
        for key, value in (standard | answer["headers"]).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if answer.get("cut") else body)

    def log_message(self, *_):
        """Quiet: `server.seen` has the requests."""


class Front(HTTPServer):
    """`get(path, version_headers)` answers for Nova and Placement."""

    request_queue_size = 64

    def __init__(self, get):
        super().__init__(("127.0.0.1", 0), Handler)
        self.get, self.seen = get, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def environment(self, folder):
        """Variables under which the SDK and the client know this cloud as `lab`."""
        auth = {"auth_url": self.url + ENDPOINTS["identity"], "password": PASSWORD}
        auth |= {"username": "admin", "user_domain_id": "default", "project_id": "default"}
        clouds = folder / "clouds.yaml"
        clouds.write_text(
            json.dumps({"clouds": {"lab": {"auth_type": "v3password", "auth": auth}}})
        )
        return {"OS_CLIENT_CONFIG_FILE": str(clouds), "no_proxy": "127.0.0.1"}


@contextmanager
def serving(get):
    with Front(get) as front:
        threading.Thread(target=front.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()
