"""Write a small, tight, seeded instance.json and the nova.conf that goes with it."""

import argparse
from pathlib import Path

from tests.nova.oracle.generator.families import FAMILIES, write_case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("seed", type=int)
    parser.add_argument("--out", type=Path, help="the folder to write; FAMILY-SEED without it")
    args = parser.parse_args()
    write_case(args.family, args.seed, args.out or Path(f"{args.family}-{args.seed}"))


if __name__ == "__main__":
    main()
