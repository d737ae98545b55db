"""A live line on standard error that names the step in hand."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.text import Text

from planner.terminal.layout import console_for


@contextmanager
def activity(title: str) -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Live(console=console_for(sys.stderr), transient=True, redirect_stdout=False) as live:
        yield lambda step: live.update(Text.assemble((f"{title}  ", "cyan"), step, no_wrap=True))
