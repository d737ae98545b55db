"""The templates' environment. Everything but a chart is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

import planner
from planner.report import words

MOST_LISTED = 100
MOST_CHARACTERS = 600


def render(template: str, **content: object) -> str:
    """The frame needs `kind`, `subject`, `finding` and `warnings`."""
    return _environment().get_template(template).render(content)


def shortened(text: str, most: int = MOST_CHARACTERS) -> str:
    """Cut in the middle: paths and numbered names differ at their ends."""
    text, kept = words.printable(text), (most - 1) // 2
    return text if len(text) <= most else f"{text[:kept]}…{text[-kept:]}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("planner.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: shortened(value) if type(value) is str else value,
    )
    environment.filters.update(number=words.number, counted=words.counted)
    environment.globals.update(version=planner.__version__, most_listed=MOST_LISTED)
    return environment
