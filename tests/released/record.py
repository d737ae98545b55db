"""Rewrite the recordings from a checkout of the release, which is commit 8e3b08d.

Run it as `python tests/released/record.py CHECKOUT`. Never record from later code.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
STORED = HERE / "format-1" / "stored"


def copy_inputs(checkout):
    """Take what real services wrote from the release's tests, and the snippet from its docs."""
    source = checkout / "tests" / "openstack" / "recordings"
    (STORED / "saved").mkdir(parents=True)
    for name, text in json.loads((source / "pci-in-nova/client-json.json").read_text()).items():
        (STORED / "saved" / name).write_text(text)
    for name, path in {
        "cell1.tsv": "pci-in-nova/cell1.tsv",
        "nova.conf": "pci-in-nova/nova.conf",
        "logged.json": "logs/filter/instance.json",
        "scheduler.log": "logs/filter/scheduler-info.log",
    }.items():
        shutil.copyfile(source / path, STORED / name)
    [page] = (checkout / "docs").rglob("nova.md")
    [snippet] = re.findall("```python\n(.*?)```", page.read_text(), re.S)
    (STORED / "nova-snippet.txt").write_text(snippet)


def record(checkout):
    # Worker processes must run the release too.
    os.environ["PYTHONPATH"] = str(checkout)
    sys.path[:1] = [str(checkout), str(HERE.parent)]
    from released import api, commands, policies, probing

    import planner

    assert Path(planner.__file__).is_relative_to(checkout), planner.__file__
    shutil.rmtree(STORED, ignore_errors=True)
    for old in probing.RECORDINGS.glob("*.json"):
        old.unlink()
    copy_inputs(checkout)
    lines = [f"{line} -o {name}" for name, line in commands.MADE.items()]
    lines += ["solve devices.json -o result.json", "simulate cloud.json -o replay.json"]
    lines += ["whatif study.yaml --cache runs --workers 1"]
    with probing.among_the_files():
        before = set(Path().iterdir())
        for line in lines:
            assert probing.run(line)[0] == 0, line
        for made in set(Path().iterdir()) - before:
            shutil.move(made, STORED)
    for name, probe in (commands.PROBES | api.PROBES | policies.PROBES).items():
        text = json.dumps(probing.observe(probe), indent=1)
        (probing.RECORDINGS / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    record(Path(sys.argv[1]).resolve())
