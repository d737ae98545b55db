"""Runs the real command, as an operator would, and measures it from outside."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

from instances.formats.json_file import read_json


class Run(NamedTuple):
    seconds: float
    megabytes: int

    def cells(self):
        return f"{self.seconds:.1f} s", f"{self.megabytes:,} MB"


def planner(*arguments, exit_codes=(0,)):
    command = [sys.executable, "-m", "planner", *map(str, arguments)]
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exit_codes:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Run(time.monotonic() - started, usage.ru_maxrss // 1024)


def solved(instance, seconds, *options):
    """The verified result's objectives and status, and what it took."""
    output = instance.with_suffix(".result.json")
    options += "--time-limit", seconds, "--workers", 2, "-o", output
    run = planner("solve", instance, *options)
    planner("verify", instance, output)
    result = read_json(output)
    return result["objectives"], result["status"], run


def gap(objective):
    value, bound = objective["value"], objective["bound"]
    if value is None or bound is None:
        return " / ".join("none" if n is None else f"{n:,}" for n in (value, bound))
    share = f" ({abs(value - bound) / bound:.3%})" if value != bound and bound else ""
    return f"{value:,} / {bound:,}{share}"
