"""Record fresh cases with the real Nova, and compare the replay with each."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from instances.formats.files import write_text
from tests.nova.compare import differences
from tests.nova.oracle.generator.families import FAMILIES, write_case

ROOT = Path(__file__).parents[2]
FIRST_FRESH_SEED = 4  # the earlier ones are in cases/
JUDGES = {"2026.2": ".venv-nova", "2024.1": ".venv-caracal"}


def record(family, seed, recordings, python):
    """The case's folder, and what went wrong if Nova could not run it."""
    folder = recordings / f"{family}-{seed}"
    if (folder / "expected.json").exists():
        return folder, []
    write_case(family, seed, folder)
    command = [python, "-m", "tests.nova.oracle.live", folder / "instance.json"]
    command += ["--conf", folder / "nova.conf"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        return folder, [f"the oracle failed: {done.stderr.strip()}"]
    write_text(folder / "expected.json", done.stdout)
    return folder, []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="how many of each family")
    parser.add_argument("--recordings", type=Path, help="a folder of recordings to reuse and fill")
    parser.add_argument("--release", choices=JUDGES, default="2026.2", help="which Nova judges")
    parser.add_argument("--python", type=Path, help="that Nova's interpreter")
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    recordings = (
        args.recordings or Path(tempfile.mkdtemp(prefix="parity-"))
    ).resolve() / args.release
    seeds = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + args.seeds)
    cases = [(family, seed) for seed in seeds for family in FAMILIES]
    python, agreed = (args.python or ROOT / JUDGES[args.release] / "bin" / "python").absolute(), 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for folder, failures in pool.map(lambda case: record(*case, recordings, python), cases):
            found = failures or differences(folder, args.release)
            print(folder.name, "DIFFERS" if found else "agrees", flush=True)
            for line in found:
                print(f"  {line}")
            agreed += not found
    print(f"{agreed} of {len(cases)} cases agree. The recordings are in {recordings}")
    return 0 if agreed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
