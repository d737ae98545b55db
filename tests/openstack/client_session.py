"""The real `openstack` client, loaded once, since each start of it takes seconds.

Runs under the client's interpreter. A line of JSON arguments in; a line of JSON out, with the
exit code and what the client printed.
"""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout

from openstackclient import shell


def run(arguments):
    out, errors = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(errors):
        try:
            code = shell.main(arguments)
        except SystemExit as stop:
            code = stop.code
    return {"code": code, "out": out.getvalue(), "errors": errors.getvalue()}


def main():
    for warm_up in (["hypervisor", "list"], ["resource", "provider", "list"]):
        run(warm_up)
    for line in sys.stdin:
        if child := os.fork():  # so that no command's options outlive it
            os.waitpid(child, 0)
        else:
            print(json.dumps(run(json.loads(line))), flush=True)
            os._exit(0)


if __name__ == "__main__":
    main()
