"""python -m tests.benchmarks SUITE... [--data FOLDER] [--write]

A suite is a module here with `COLUMNS` and `rows(data, scratch)`. Run it on an idle machine.
"""

import argparse
import re
import tempfile
from importlib import import_module
from pathlib import Path

from instances.formats.files import write_text
from solvers.exact.local_search.precompile import compile_now
from solvers.greedy.nova import compilation

DOCS = Path(__file__).parents[2] / "docs"


def line(cells):
    return "| " + " | ".join(f"{c:,}" if isinstance(c, int) else str(c) for c in cells) + " |"


def record(suite, lines):
    """Replace the table that stands between the suite's two markers in the docs."""
    marked = re.compile(f"(<!-- {suite} -->\n).*?(<!-- end -->)", re.DOTALL)
    [page] = [page for page in DOCS.rglob("*.md") if marked.search(page.read_text())]
    table = "\n".join(lines)
    write_text(page, marked.sub(lambda found: f"{found[1]}{table}\n{found[2]}", page.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--data", type=Path, help="the folder that holds the public traces")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/")
    arguments = parser.parse_args()
    compile_now()
    compilation.compile_now()
    for name in arguments.suites:
        suite = import_module(f"tests.benchmarks.{name}")
        lines = [line(suite.COLUMNS), line(["---"] * len(suite.COLUMNS))]
        print(*lines, sep="\n")
        with tempfile.TemporaryDirectory() as scratch:
            for row in suite.rows(arguments.data, Path(scratch)):
                lines.append(line(row))
                print(lines[-1], flush=True)
        if arguments.write:
            record(name, lines)


if __name__ == "__main__":
    main()
