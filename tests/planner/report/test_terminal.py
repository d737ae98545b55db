"""What the terminal shows when there is too little room."""

import io

import pytest
from rich.console import Console

from instances.formats.caveats import Caveat
from planner.report.blocks import Facts, Page, Text
from planner.report.terminal import terminal_text


@pytest.mark.parametrize("width", [1, 5, 12])
def test_a_very_narrow_terminal_still_gets_the_page(width):
    page = Page("", Text("Everything fits."), [Facts([("Scheduler", "It agrees.")])])
    screen = Console(file=io.StringIO(), width=width, height=24, force_terminal=True)
    text = terminal_text(page, screen)
    assert "Everything fits." in text and "It agrees." in text


def test_a_cut_list_of_what_is_not_modelled_gives_its_length():
    names = [f"hw:some_extra_spec_{n}" for n in range(30)]
    caveats = [Caveat(f"{name} is ignored", not_modelled=name) for name in names]
    assert "Not modelled (30): " in terminal_text(Page("", Text("Done."), caveats=caveats))
