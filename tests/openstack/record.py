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

from tests.openstack import clouds, outage
from tests.openstack.front import PUBLIC, serving
from tests.openstack.recording import FORMS, exchange_key

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PIPED = {"stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
PAGE = 2  # so that every list of Nova's has several pages
ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})


def planner_import(*arguments, env=None):
    command = [sys.executable, "-m", "planner", "import", "openstack", *arguments]
    return subprocess.run(command, env=env, check=True, **PIPED).stdout


@contextmanager
def running_cloud(python, document, settings):
    """Yields a function that makes one of the calls of `live.session`."""
    with tempfile.TemporaryDirectory() as scratch:
        instance, conf = Path(scratch, "instance.json"), Path(scratch, "nova.conf")
        instance.write_text(json.dumps(document))
        conf.write_text(settings)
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


def collect(forms, env, scratch):
    """For each form, each file that the product's own script saves, with its text."""
    script, folder, log = scratch / "collect.sh", scratch / "saved", scratch / "outputs"
    script.write_text(planner_import("--print-script"))
    env = env | {"CLIENT_FORMS": " ".join(set(forms) - {"json"}), "CLIENT_LOG": str(log)}
    done = subprocess.run(["sh", script, folder], env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the collection script failed:\n{done.stderr}")
    outputs = {output["json"]: output for output in map(json.loads, log.read_text().splitlines())}
    marks = {file.name: "" for file in folder.glob("*.unfinished")}
    return {
        form: marks
        | {f.stem + FORMS[form]: outputs[f.read_text()][form] for f in folder.glob("*.json")}
        for form in forms
    }


def batch_output(call, options=("--print-query",), database="cell1"):
    """What `mysql --batch` prints for the documented queries: nothing for an empty result."""
    lines = []
    for statement in filter(str.strip, planner_import(*options).split(";\n")):
        result = call("query", statement, database)
        for row in [result["columns"], *result["rows"]] if result["rows"] else ():
            lines.append("\t".join("NULL" if v is None else str(v).translate(ESCAPES) for v in row))
    return "\n".join(lines) + "\n"


def write(path, entries):
    """One entry a line."""
    lines = (f"{json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_sources(call, folder, clients):
    """`clients` has, for each prefix of a file's name, a client's interpreter and its forms."""
    exchanges = {}

    def get(path, versions):
        exchanges[exchange_key(path, versions)] = answer = call("get", path, versions, PUBLIC)
        return answer

    with tempfile.TemporaryDirectory() as temporary, serving(get) as front:
        env = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
        env |= front.environment(Path(temporary))
        planner_import("--cloud", "lab", "-o", Path(temporary, "imported.json"), env=env)
        write(folder / "exchanges.json", exchanges)
        (folder / "cell1.tsv").write_text(batch_output(call))
        for prefix, (python, forms) in clients.items():
            (scratch := Path(temporary, prefix)).mkdir()
            with running_client(python, env, scratch) as client_env:
                for form, files in collect(forms, client_env, scratch).items():
                    write(folder / f"{prefix}-{form}.json", files)
        if writes := [s for s in front.seen if s[0] != "GET" and "/auth/tokens" not in s[1]]:
            sys.exit(f"the import or the script sent writes: {writes}")


def record_boots(folder, pythons):
    in_placement = clouds.CLOUDS[folder.name]
    (folder / "nova.conf").write_text(clouds.conf(in_placement, with_aliases=True))
    conf = clouds.conf(in_placement, with_aliases=False)
    with running_cloud(pythons.nova, clouds.instance(), conf) as call:
        truth = {"leak": call("leak", *clouds.LEAK), "usages": call("usages")}
        call("limit_pages", PAGE)
        record_sources(call, folder, {"client": (pythons.client, FORMS)})
        return truth | {"boots": [call("boot", r) for r in clouds.named("new", clouds.NEXT)]}


def record_outage(folder, pythons):
    (folder / "nova.conf").write_text(outage.CONF)
    with running_cloud(pythons.nova, outage.instance(), outage.CONF) as call:
        outage.prepare(call)
        truth = {"usages": call("usages")}
        call("limit_pages", outage.MAX_LIMIT)
        clients = {"client": (pythons.client, ["json"]), "yoga": (pythons.yoga, ["json"])}
        record_sources(call, folder, clients)
        return truth | outage.evacuations(call)


RECORDERS = {"outage": record_outage} | dict.fromkeys(clouds.CLOUDS, record_boots)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="gets a folder for each cloud")
    parser.add_argument("--only", choices=RECORDERS, action="append", help="record this cloud")
    for name, venv in ("nova", "nova"), ("client", "client"), ("yoga", "client-yoga"):
        default = ROOT / f".venv-{venv}/bin/python"
        parser.add_argument(f"--{name}", type=lambda path: Path(path).absolute(), default=default)
    args = parser.parse_args()

    def record(name):
        (folder := args.out / name).mkdir(parents=True, exist_ok=True)
        write(folder / "truth.json", RECORDERS[name](folder, args))
        print("recorded", name, flush=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(record, args.only or RECORDERS))


if __name__ == "__main__":
    main()
