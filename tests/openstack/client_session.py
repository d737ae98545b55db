"""The real `openstack` client, loaded once, since each start of it takes seconds.

Runs under the client's interpreter, and serves `client_command.py` on the socket that it is given.
"""

import gc
import io
import json
import os
import socketserver
import sys
from contextlib import redirect_stderr, redirect_stdout

from openstackclient import shell
from osc_lib.clientmanager import ClientCache, ClientManager


def run(arguments):
    out, errors = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(errors):
        try:
            code = shell.main(arguments)
        except SystemExit as stop:
            code = stop.code
    return [code, out.getvalue(), errors.getvalue()]


class Command(socketserver.StreamRequestHandler):
    def handle(self):
        arguments, variables = json.loads(self.rfile.readline())
        os.environ.update(variables)
        self.wfile.write(json.dumps(run(arguments)).encode())


class Session(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    """Forks, so that no command's options outlive it."""


if __name__ == "__main__":
    run(["hypervisor", "list"])
    run(["resource", "provider", "list"])
    for cache in vars(ClientManager).values():
        if isinstance(cache, ClientCache):
            cache._handle = None  # or every later command would get these two's microversions
    gc.disable()  # a collection in a fork would copy the whole heap
    with Session(sys.argv[1], Command) as session:
        print("ready", flush=True)
        session.serve_forever()
