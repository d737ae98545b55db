"""Rewrite the recordings from a checkout of the release, which is commit caf4233.

Run it as `python tests/released/record.py CHECKOUT`. Never record from later code. A stored file
is written once and never again. Those outside `stored/caf4233` are from commit 8e3b08d.
"""

import json
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
STORED = HERE / "format-1" / "stored"

SITE = "--from site/saved --overlay site/costs.json"
HISTORY = "--from saved --database cell1.tsv history.tsv --nova-conf nova.conf --history 36500"
TO_STORE = {
    "openstack.json": f"import openstack {SITE}",
    "proxmox.json": "import proxmox pve",
    "history.json": f"import openstack {HISTORY}",
    "plan.json": "moves caf4233/openstack.json --fit r.huge",
    "report.json": "report caf4233/openstack.json",
}
# These defaults have changed, and docs/changelog.md gives the upgrade step for each.
CHANGED_DEFAULTS = {
    "options": [
        ("planner capacity", "--boot-from-volume"),
        ("planner explain", "--boot-from-volume"),
        ("planner regret", "--fleet"),
        ("planner regret", "--no-fleet"),
        ("planner report", "--months"),
        ("planner tune", "--time-limit"),
    ],
    "signatures": [
        ("capacity", "boot_from_volume"),
        ("explain", "boot_from_volume"),
        ("cloud_report", "months"),
        ("regret", "fleet"),
        ("tune", "time_limit"),
    ],
}


def store(probing):
    with probing.among_the_files():
        Path("caf4233").mkdir(exist_ok=True)
        for line in "examples openstack-files -o site", "examples proxmox-files -o pve":
            assert probing.run(line)[0] == 0, line
        for name, line in TO_STORE.items():
            if not Path("caf4233", name).exists():
                assert probing.run(f"{line} -o caf4233/{name}")[0] == 0, line
        shutil.copytree("caf4233", STORED / "caf4233", dirs_exist_ok=True)


def record(checkout):
    # Worker processes must run the release too.
    os.environ["PYTHONPATH"] = str(checkout)
    sys.path[:1] = [str(checkout), str(HERE.parent)]
    from released import api, commands, manual, policies, probing

    import planner

    assert Path(planner.__file__).is_relative_to(checkout), planner.__file__
    store(probing)
    for name, probe in (commands.PROBES | api.PROBES | policies.PROBES).items():
        seen = manual.as_the_manual_shows(name, probing.observe(probe), checkout / "docs")
        for owner, parameter in CHANGED_DEFAULTS.get(name, ()):
            del seen[owner][parameter]["default"]
        (probing.RECORDINGS / f"{name}.json").write_text(json.dumps(seen, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    record(Path(sys.argv[1]).resolve())
