"""These probes observe the command line: its options, exit codes, JSON and CSV."""

import csv
import json
import sys
from enum import Enum
from functools import partial
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command

from planner.cli import app

from .probing import key_paths, pick, run

OPTIMUM = "status objectives"
REPLAY = "status objectives placements rejected.request rejected.stage violations.rule"
EXPLAINED = "fits"
HEADROOM = "flavors.policy_fits flavors.fits flavors.bound"
SURVIVAL = "survives policy_survives"

# Each line is run with `--json`. Beside it are the parts of its answer that are determined
# and that the manual shows. Its exit code is always recorded.
REPORTS = {
    "solve cloud.json": OPTIMUM,
    "solve cloud.json --objective balance --cpu-weight 2 --policy nova": OPTIMUM,
    "solve devices.json": OPTIMUM,
    "solve timeline.json": OPTIMUM,
    "solve leaky.json": OPTIMUM,
    "solve generated.json": OPTIMUM,
    "solve openstack.json": OPTIMUM,
    "solve proxmox.json": OPTIMUM,
    "solve counterexample.json": OPTIMUM,
    "solve layouts.json": OPTIMUM,
    "solve reshaped.json": OPTIMUM,
    "simulate cloud.json": REPLAY,
    "simulate devices.json": REPLAY,
    "simulate timeline.json": f"{REPLAY} peak_hosts",
    "simulate cloud.json --policy nova:ram_weight_multiplier=-9": REPLAY,
    "simulate leaky.json --policy proxmox:unchecked=true": REPLAY,
    "simulate generated.json": REPLAY,
    "simulate openstack.json --policy nova.conf": REPLAY,
    "simulate proxmox.json --policy proxmox-static": REPLAY,
    "simulate counterexample.json --policy counterexample.nova.conf": REPLAY,
    "simulate layouts.json": REPLAY,
    "verify devices.json result.json": "valid objectives violations",
    "verify cloud.json replay.json --policy nova": "valid objectives violations",
    "verify cloud.json overfull.json": "valid violations.request violations.rule",
    "regret cloud.json": "",
    "regret cloud.json --policy nova --shuffles 3": "",
    "regret devices.json --policy nova": "",
    "regret timeline.json --policy nova": "",
    "regret leaky.json --policy proxmox:unchecked=true": "",
    "regret cloud.json --policy nova --max-regret 1": "",
    "regret cloud.json --policy nova --max-regret 90%": "",
    "explain cloud.json --flavor small --group apart --zone east --project shop": EXPLAINED,
    "explain cloud.json --flavor small": EXPLAINED,
    "explain cloud.json": EXPLAINED,
    "explain leaky.json": EXPLAINED,
    "explain leaky.json --flavor whole": EXPLAINED,
    "explain devices.json --flavor router --count 5": EXPLAINED,
    "explain logged.json --request new": EXPLAINED,
    "explain --log scheduler.log": EXPLAINED,
    "explain logged.json --log scheduler.log --flavor pinned": EXPLAINED,
    "audit cloud.json": "",
    "audit leaky.json": "",
    "audit leaky.json --fail-on never --policy nova.conf --release 2024.1": "",
    "capacity cloud.json": HEADROOM,
    "capacity cloud.json --flavor small --by zone --with-pending": HEADROOM,
    "capacity devices.json --flavor plain": HEADROOM,
    "capacity cloud.json --mix small=2,large=1": HEADROOM,
    "capacity cloud.json --mix 'small; large = 1;'": HEADROOM,
    "capacity cloud.json --mix small --aggregate r1": HEADROOM,
    "capacity openstack-running.json --policy nova.conf": HEADROOM,
    "failures cloud.json": SURVIVAL,
    "failures cloud.json --hosts 2": SURVIVAL,
    "failures cloud.json --each rack": SURVIVAL,
    "failures cloud.json --drain b c": SURVIVAL,
    "failures leaky.json": SURVIVAL,
    "failures proxmox.json --policy proxmox": "",
    "failures cloud.json --time-limit 1e-9": "survives policy_survives",
    "buy cloud.json": "",
    "buy cloud.json --catalogue catalogue.yaml --orders orders.csv": "",
    "buy cloud.json --catalogue catalogue.yaml --growth 20 --months 3": "",
    "buy cloud.json --catalogue catalogue.yaml --survive-failure": "",
    "buy logged.json": "",
    "layouts devices.json": "status",
    "layouts devices.json --mix infer=4": "status",
    "layouts devices.json --mix ' infer = 3, router=0,'": "status",
    "counterexample cloud.json": "status",
    "counterexample timeline.json": "status",
    "counterexample cloud.json --policy worst-fit": "status",
    "counterexample logged.json": "status",
    "counterexample example:numa-pinning --time-limit 1e-9": "status",
    "rebalance proxmox.json": "",
    "rebalance proxmox.json --method topsis --threshold 0 --margin 0 --cpu-weight 2": "",
    "tune spread.json --trials 4 --orders 10 --workers 1": "improved",
    "whatif study.yaml --cache new --workers 1": "",
    "whatif study.yaml --cache runs --workers 1": "",
    "whatif study.yaml --check": "",
    "moves caf4233/openstack.json --fit r.huge": "status",
    "moves caf4233/openstack.json --waves 1": "",
    "report caf4233/proxmox.json": "",
    "policies": "",
    "examples": "",
}
BAD_INPUT = [
    "solve absent.json",
    "solve cloud.json --no-such-option",
    "solve cloud.json -o cloud.json",
    "simulate cloud.json --policy absent",
    "regret cloud.json --max-regret much",
    "verify cloud.json absent.json",
    "explain cloud.json --flavor absent",
    "audit absent.json",
    "capacity cloud.json --mix small=x",
    "failures cloud.json --drain absent",
    "buy cloud.json --catalogue absent.yaml",
    "layouts devices.json --mix infer=x",
    "counterexample absent.json",
    "rebalance absent.json",
    "tune absent.json",
    "whatif cloud.json --check",
    "examples absent",
    "generate --hosts 0",
    "reshape absent.json",
    "import proxmox absent",
    "import openstack --from absent",
]

# The first release stored each of these instances with `-o`.
OPENSTACK = "--from saved --database cell1.tsv --nova-conf nova.conf --overlay overlay.json"
MADE = {
    "generated.json": "generate --hosts 2 --running 0.3 --requests 4 --anti-affinity 0.5",
    "openstack.json": f"import openstack {OPENSTACK} --servers-as-requests",
    "openstack-running.json": f"import openstack {OPENSTACK}",
    "proxmox.json": "import proxmox cluster --stopped-as-requests",
    "reshaped.json": "reshape cloud.json --orders orders.csv",
    "counterexample.json": "counterexample cloud.json",
    "layouts.json": "layouts devices.json --mix infer=4",
}


def options():
    """Describe the parameters of every command. An argument is known by its position."""
    found = {}

    def visit(name, command):
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        found[name] = {"required": [p.opts[0] for p in command.params if needs_flag(p)]}
        found[name]["required arguments"] = sum(p.required for p in arguments)
        for p in command.params:
            default = p.default.value if isinstance(p.default, Enum) else p.default
            kind = "flag" if getattr(p, "is_flag", False) else "value"
            kind = "repeatable" if p.multiple or p.nargs == -1 else kind
            keys = [f"argument {arguments.index(p) + 1}"] if p in arguments else p.opts
            for key in *keys, *p.secondary_opts:
                found[name][key] = {"kind": kind, "default": default}
                if p not in arguments:
                    found[name][key]["has"] = p.opts
        for word, child in getattr(command, "commands", {}).items():
            visit(f"{name} {word}", child)

    def needs_flag(p):
        return p.required and p.param_type_name == "option"

    visit("planner", get_command(app))
    return found


def reports(command):
    """Run a command's lines, and gather the key paths of all their answers."""
    found, paths = {}, set()
    for line, determined in REPORTS.items():
        if line.split()[0] == command:
            code, out = run(f"{line} --json")
            assert out, f"`{line}` printed nothing, and exited with {code}"
            document = json.loads(out)
            found[line] = {"exit": code} | pick(document, determined)
            paths.update(key_paths(document))
    return found | {"has": sorted(paths)}


def exit_codes():
    others = "--version", "-h", "solve --help", "schema", "schema --study", "examples edge-site"
    return {line: run(line)[0] for line in (*others, *BAD_INPUT)}


def names():
    """List the names that `--policy` and `example:` take."""
    found = {}
    for command in "policies", "examples":
        document = json.loads(run(f"{command} --json")[1])
        rows = document[command] if isinstance(document, dict) else document
        found[command] = {"has": [row["name"] for row in rows]}
    return found


def csv_rows():
    found = {}
    for line in "regret cloud.json --policy nova --shuffles 2", "whatif study.yaml --cache runs":
        code, _ = run(f"{line} --workers 1 --csv table.csv")
        _, *rows = csv.reader(Path("table.csv").read_text().splitlines())
        found[line] = {"exit": code, "rows": len(rows)}
    return found


def without_prose(text):
    return {k: v for k, v in json.loads(text).items() if k not in ("notes", "description")}


def made_instances():
    """Make the instances again that follow from their inputs alone."""
    lines = [line for line in MADE.values() if line.split()[0] not in ("counterexample", "layouts")]
    return {line: without_prose(run(line)[1]) for line in lines}


def stored_instances():
    """Read each stored instance and write it again, to show that no part of it is dropped."""
    return {name: without_prose(run(f"reshape {name}")[1]) for name in MADE}


def plug_ins():
    """Name policies that a distribution offers. The one that raises makes a study's run fail."""
    with patch.object(sys, "path", [str(Path("plug-in").resolve()), *sys.path]):
        replay = run("simulate cloud.json --policy cheapest --json")
        study = run("whatif failing.yaml --cache new --workers 1 --json")
    return {
        "simulate": {"exit": replay[0]} | pick(json.loads(replay[1]), REPLAY),
        "whatif": {"exit": study[0]},
    }


PROBES = {p.__name__: p for p in (options, exit_codes, names, csv_rows, plug_ins)}
PROBES |= {p.__name__: p for p in (made_instances, stored_instances)}
PROBES |= {f"command_{c}": partial(reports, c) for c in (line.split()[0] for line in REPORTS)}
