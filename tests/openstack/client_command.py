"""Stands on the PATH as `openstack`, and passes the command to `client_session.py`."""

import json
import os
import socket
import sys


def in_form(arguments, form):
    """The same command with another `-f`. A single object has no CSV, and is left a table."""
    single = "show" in arguments and "usage" not in arguments
    form = "table" if single and form == "csv" else form
    pairs = zip(["", *arguments], arguments, strict=False)
    return [form if pair == ("-f", "json") else pair[1] for pair in pairs]


if __name__ == "__main__":
    variables = {key: value for key, value in os.environ.items() if key.startswith("OS_")}
    command = in_form(sys.argv[1:], os.environ["CLIENT_FORM"])
    with socket.socket(socket.AF_UNIX) as session:
        session.connect(os.environ["CLIENT_SOCKET"])
        session.sendall(json.dumps([command, variables]).encode() + b"\n")
        code, out, errors = json.load(session.makefile())
    sys.stdout.write(out)
    sys.stderr.write(errors)
    sys.exit(code)
