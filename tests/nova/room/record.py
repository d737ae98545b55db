"""Fit the weigher to random clouds, have the real Nova load each folder, and compare the replay.

Each case is also packed as SEED-RELEASE.json.xz, the form in which the tests store it.
"""

import argparse
import json
import lzma
import subprocess
import sys
from pathlib import Path

from instances.formats.files import write_text
from instances.formats.schema import parse_instance
from instances.nova.releases import find_release
from instances.resolve import resolve
from planner.commands.tune.folder import folder_files
from solvers import Budget, NovaPolicy, WeigherFitter
from tests.nova.compare import differences
from tests.nova.parity import JUDGES, ROOT
from tests.nova.room import clouds

PACKED = "instance.json", "nova.conf", "expected.json"


def write_case(seed, release, guests, folder):
    instance, present = clouds.instance(seed, guests), clouds.present_config(seed)
    cloud = resolve(parse_instance(instance))
    fitter = WeigherFitter(cloud, NovaPolicy("present", present, release=find_release(release)))
    fitted = fitter.fit(Budget(600, workers=1, seed=seed), providers=clouds.is_proposal(seed))
    files = folder_files(fitted.policy, present, fitted.is_proposal, cloud.pci_aliases)
    (folder / "room_weigher").mkdir(parents=True, exist_ok=True)
    for name, text in (files | {"instance.json": json.dumps(instance)}).items():
        write_text(folder / name, text)


def record(seed, release, folder):
    command = [ROOT / JUDGES[release] / "bin" / "python", "-m", "tests.nova.oracle.live"]
    command += [folder / "instance.json", "--conf", folder / "nova.conf"]
    command += ["--provider-summaries"] * clouds.is_proposal(seed)
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    write_text(folder / "expected.json", done.stdout)
    packed = json.dumps({name: (folder / name).read_text() for name in PACKED})
    folder.with_name(f"{folder.name}.json.xz").write_bytes(lzma.compress(packed.encode()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--releases", choices=JUDGES, nargs="+", default=list(JUDGES))
    parser.add_argument("--guests", type=int, default=200)
    args, agree = parser.parse_args(), True
    for seed in args.seeds:
        for release in args.releases:
            folder = args.out.resolve() / f"{seed}-{release}"
            write_case(seed, release, args.guests, folder)
            record(seed, release, folder)
            found = differences(folder, release)
            print(folder.name, "DIFFERS" if found else "agrees", *found, sep="\n  ", flush=True)
            agree = agree and not found
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
