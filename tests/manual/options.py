"""python -m tests.manual.options [--write]

Builds docs/reference/options.md from the command line's own help.
"""

import re
import sys
from collections import Counter
from typing import NamedTuple

from typer import Context
from typer.main import get_command

from planner.cli import app
from tests.paths import ROOT

PAGE = ROOT / "docs" / "reference" / "options.md"
OUTPUTS = ["--json", "--output", "--csv", "--html"]
INTRODUCTION = """\
# Options

`python -m tests.manual.options --write` generates this page from `--help`.
Defaults are in brackets.

## Shared options

Every command that reports takes `--json`, `--output`, `--csv` and `--html`. A command's section
starts with the other shared options that it takes.
"""


class Option(NamedTuple):
    """One option of one command. Options of several commands that have one `entry` are shared."""

    flag: str
    entry: str
    default: str


def described(option, context):
    usage, help_ = option.get_help_record(context)
    meaning, remarks = re.fullmatch(r"(.*?)(?: +\[([^[]*)\])?", help_, re.DOTALL).groups("")
    default = re.search(r"(?<=default: )[^;]+|required", remarks)
    stated = f" [{default[0]}]" if default and default[0] != "none" else ""
    usage = re.sub(r" <(int|float|str|path)[^>]*>$", "", usage).replace(", ", "/")
    return Option(option.opts[0], f"`{usage}`: {meaning}", stated)


def commands(group, prefix=""):
    """Each command as it is typed, and its options."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
            continue
        shown = [parameter for parameter in command.params if not parameter.hidden]
        arguments = [p.metavar or p.name.upper() for p in shown if p.param_type_name != "option"]
        options = [described(p, Context(command)) for p in shown if p.param_type_name == "option"]
        yield " ".join([prefix + name, *arguments]), options


def text():
    listed = dict(commands(get_command(app)))
    uses = Counter(option.entry for options in listed.values() for option in options)
    defaults = Counter(option for options in listed.values() for option in options)
    usual = {option.entry: option for option, _ in reversed(defaults.most_common())}
    lines = [INTRODUCTION]
    lines += [f"- {o.entry}{o.default}" for o in sorted(usual.values()) if uses[o.entry] > 1]
    for name, options in listed.items():
        implied = OUTPUTS if any(option.flag == "--json" for option in options) else []
        shared = [
            f"`{o.flag}`{'' if o == usual[o.entry] else o.default or ' [none]'}"
            for o in options
            if uses[o.entry] > 1 and o.flag not in implied
        ]
        own = [f"- {o.entry}{o.default}" for o in options if uses[o.entry] == 1]
        parts = (f"## `{name}`", ", ".join(shared), "\n".join(own))
        lines += [f"\n{part}" for part in parts if part]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["--write"]:
        PAGE.write_text(text())
    else:
        print(text(), end="")
