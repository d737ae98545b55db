"""Start the real Nova and Placement, and record what every importer's source says of them."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.openstack import clouds
from tests.openstack.front import PUBLIC, serving
from tests.openstack.recording import FORMS, exchange_key

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PIPED = {"stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
PAGE = 2  # so that every list of Nova's has several pages
ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})


def planner_import(*arguments, env=None):
    command = [Path(sys.executable).with_name("planner"), "import", "openstack", *arguments]
    return subprocess.run(command, env=env, check=True, **PIPED).stdout


@contextmanager
def running_cloud(python, in_placement, scratch):
    """Yields a function that makes one of the calls of `live.session`."""
    instance, conf = scratch / "instance.json", scratch / "nova.conf"
    instance.write_text(json.dumps(clouds.instance()))
    conf.write_text(clouds.conf(in_placement, with_aliases=False))
    command = [python, "-m", "tests.nova.oracle.live.session", instance, conf]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **PIPED) as nova:

        def call(*arguments):
            print(json.dumps(arguments), file=nova.stdin, flush=True)
            return json.loads(nova.stdout.readline() or sys.exit("Nova has stopped"))

        yield call


@contextmanager
def running_client(python, env, scratch):
    """Yields an environment in which `openstack` is the real client, already loaded."""
    socket, command = scratch / "client", scratch / "openstack"
    relay = shlex.join([sys.executable, "-IS", str(HERE / "client_command.py")])
    command.write_text(f'#!/bin/sh\nexec {relay} "$@"\n')
    command.chmod(0o700)
    env = env | {"OS_CLOUD": "lab", "CLIENT_SOCKET": str(socket)}
    session = [python, "-m", "tests.openstack.client_session", socket]
    with subprocess.Popen(session, env=env, **PIPED) as client:
        try:
            client.stdout.readline()
            yield env | {"PATH": f"{scratch}{os.pathsep}{env['PATH']}"}
        finally:
            client.terminate()


def collect(form, env, scratch):
    """Each file that the product's own script saves, with its text."""
    script, folder = scratch / "collect.sh", scratch / form
    env = env | {"CLIENT_FORM": form}
    done = subprocess.run(["sh", script, folder], env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the collection script failed:\n{done.stderr}")
    return {file.stem + FORMS[form]: file.read_text() for file in sorted(folder.iterdir())}


def batch_output(call):
    """What `mysql --batch` prints for the documented queries: nothing for an empty result."""
    lines = []
    for statement in filter(str.strip, planner_import("--print-query").split(";\n")):
        result = call("query", statement)
        for row in [result["columns"], *result["rows"]] if result["rows"] else ():
            lines.append("\t".join("NULL" if v is None else str(v).translate(ESCAPES) for v in row))
    return "\n".join(lines) + "\n"


def write(path, entries):
    """One entry a line."""
    lines = (f"{json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(name, folder, nova_python, client_python):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "nova.conf").write_text(clouds.conf(clouds.CLOUDS[name], with_aliases=True))
    exchanges = {}

    def get(path, versions):
        exchanges[exchange_key(path, versions)] = answer = call("get", path, versions, PUBLIC)
        return answer

    with (
        tempfile.TemporaryDirectory() as temporary,
        running_cloud(nova_python, clouds.CLOUDS[name], scratch := Path(temporary)) as call,
        serving(get) as front,
    ):
        truth = {"leak": call("leak", *clouds.LEAK), "usages": call("usages")}
        call("limit_pages", PAGE)
        env = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
        env |= front.environment(scratch)
        planner_import("--cloud", "lab", "-o", scratch / "imported.json", env=env)
        write(folder / "exchanges.json", exchanges)
        (folder / "cell1.tsv").write_text(batch_output(call))
        (scratch / "collect.sh").write_text(planner_import("--print-script"))
        with running_client(client_python, env, scratch) as env, ThreadPoolExecutor() as pool:
            saved = pool.map(lambda form: collect(form, env, scratch), FORMS)
            for form, files in zip(FORMS, saved, strict=True):
                write(folder / f"client-{form}.json", files)
        if writes := [s for s in front.seen if s[0] != "GET" and "/auth/tokens" not in s[1]]:
            sys.exit(f"the import or the script sent writes: {writes}")
        truth["boots"] = [call("boot", request) for request in clouds.named("new", clouds.NEXT)]
    write(folder / "truth.json", truth)
    print("recorded", name, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="gets a folder for each cloud")
    parser.add_argument("--nova", type=Path, default=ROOT / ".venv-nova/bin/python")
    parser.add_argument("--client", type=Path, default=ROOT / ".venv-client/bin/python")
    args = parser.parse_args()
    pythons = args.nova.absolute(), args.client.absolute()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: record(name, args.out / name, *pythons), clouds.CLOUDS))


if __name__ == "__main__":
    main()
