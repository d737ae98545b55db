"""Draws a page as one HTML file that has no script and loads nothing."""

from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from instances.model.units import amount, resource_label
from planner.report import words
from planner.report.blocks import (
    Block,
    Chart,
    Page,
    Section,
)
from planner.report.host_map import HostDrawing
from planner.version import __version__

# These keep the page of a large cloud small enough to mail.
MOST_LISTED = 100
MOST_CHARACTERS = 600


def html_text(page: Page) -> str:
    environment = Environment(
        loader=PackageLoader("planner.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: words.shortened(v, MOST_CHARACTERS) if type(v) is str else v,
    )
    environment.filters.update(number=words.number, counted=words.counted, svg=_svg)
    environment.filters.update(printable=words.printable, kind=lambda block: type(block).__name__)
    environment.globals.update(
        HostDrawing=HostDrawing,
        amount=amount,
        resource_label=resource_label,
        most_listed=MOST_LISTED,
    )
    sections: list[Block] = []
    for titled, group in groupby(page.content(html=True), lambda b: isinstance(b, Section)):
        blocks = list(group)
        sections += blocks if titled else [Section("", blocks)]
    template = environment.get_template("page.html")
    return template.render(page=page, sections=sections, version=__version__)


def _svg(chart: Chart) -> Markup:
    from planner.report import charts  # Matplotlib is slow to load.

    return charts.svg(chart)
