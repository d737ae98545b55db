"""Stands on the PATH as `openstack`, and passes the command to `client_session.py`.

A command with `-f json` is also run in each of CLIENT_FORMS, and CLIENT_LOG gets all the outputs.
"""

import json
import os
import socket
import sys
from pathlib import Path


def in_form(arguments, form):
    """The same command with another `-f`. A single object has no CSV, and is left a table."""
    single = "show" in arguments and "usage" not in arguments
    form = "table" if single and form == "csv" else form
    pairs = zip(["", *arguments], arguments, strict=False)
    return [form if pair == ("-f", "json") else pair[1] for pair in pairs]


def run(command):
    variables = {key: value for key, value in os.environ.items() if key.startswith("OS_")}
    with socket.socket(socket.AF_UNIX) as session:
        session.connect(os.environ["CLIENT_SOCKET"])
        session.sendall(json.dumps([command, variables]).encode() + b"\n")
        return json.load(session.makefile())


if __name__ == "__main__":
    code, out, errors = run(sys.argv[1:])
    if not code and "json" in sys.argv:
        others = {f: run(in_form(sys.argv[1:], f))[1] for f in os.environ["CLIENT_FORMS"].split()}
        with Path(os.environ["CLIENT_LOG"]).open("a") as log:
            print(json.dumps({"json": out} | others), file=log)
    sys.stdout.write(out)
    sys.stderr.write(errors)
    sys.exit(code)
