"""The steps of the README and the walkthroughs, read from their code blocks.

An `sh` block holds commands, and `# exits with N` gives an exit code other than 0. A `text` block
quotes the output of the command before it, with `...` for what it leaves out. A block after the
words "Save this as `NAME`:" is a file.
"""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from tests.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs" / "walkthroughs").glob("*.md"))]

_BLOCK = re.compile(r"(?:Save\sthis\sas\s`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.S | re.M)
# These install the program, or run on a Proxmox node. Any other command must be planner's.
_RUN_ELSEWHERE = (
    "python3 -m venv ",
    "pip install .",
    "mkdir cluster",
    "pvesh get ",
    "cp /etc/pve/",
    "grep '^crs:' /etc/pve/",
)


@dataclass
class Step:
    """One `planner` command, the files to save before it, and what the page says that it gives."""

    arguments: list[str]
    files: dict[str, str]
    exit_code: int
    quoted: list[str] = field(default_factory=list)

    def save_files(self):
        for name, text in self.files.items():
            Path(name).write_text(text)


def steps_of(page):
    steps, files = [], {}
    for name, language, text in _BLOCK.findall(page.read_text()):
        if name:
            files[name] = text
        elif language == "text":
            steps[-1].quoted += text.split("...\n")
        else:
            assert language == "sh", f"{page.name} has a {language} block that nothing checks"
            for line in text.replace("\\\n", "").splitlines():
                if line and not line.startswith(_RUN_ELSEWHERE):
                    program, *arguments = shlex.split(line, comments=True)
                    assert program == "planner", f"{page.name}: nothing runs {line}"
                    code = re.search(r"# exits with (\d+)", line)
                    steps.append(Step(arguments, files, int(code[1]) if code else 0))
                    files = {}
    return steps
