"""What a report is made of. A command's view lists blocks, and each renderer draws them.

All text in a block is plain. Renderers escape it, so a user's name is never read as markup.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from instances.formats.caveats import Caveat
    from instances.formats.result import Interval, Result
    from instances.model.cloud import Cloud
    from planner.estimates import Estimate

Tone = Literal["", "strong", "quiet", "good", "warning", "bad"]


@dataclass(frozen=True)
class Text:
    """A paragraph, or a cell with a tone. The terminal cuts it after `lines` lines."""

    text: str
    tone: Tone = ""
    lines: int = 8


@dataclass(frozen=True)
class Bar:
    """A cell that shows two shares of a whole: what was there before, and what is added."""

    before: float
    added: float = 0


Cell = str | float | Text | Bar | None
Record = Mapping[str, str | float | None]


@dataclass(frozen=True)
class Table:
    """`names`, `figures` and `notes` are column titles, in that order. Figures align right.

    The terminal shows the first `most` rows. Columns that do not fit go below, with the names.
    """

    names: Sequence[str]
    figures: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    most: int | None = None

    @property
    def titles(self) -> tuple[str, ...]:
        return *self.names, *self.figures, *self.notes

    def is_figure(self, column: int) -> bool:
        return 0 <= column - len(self.names) < len(self.figures)


@dataclass(frozen=True)
class Bullets:
    """A list. The terminal shows the first `most` items, and then the hint in `rest`."""

    items: Sequence[str]
    most: int | None = None
    numbered: bool = False
    rest: str = "--json lists them all"
    lines: int = 8


@dataclass(frozen=True)
class Facts:
    """Sentences, each behind a short label."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    """Commands or settings to paste. They are never wrapped or cut."""

    lines: Sequence[Text]


@dataclass(frozen=True)
class Section:
    """Blocks under a title. It is left out if none of them has any content."""

    title: str
    blocks: Sequence[Block | None]
    tone: Tone = ""
    folded: bool = False
    """Whether an HTML page shows only the title until it is clicked."""


@dataclass(frozen=True)
class Curve:
    """One line of a chart."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None
    """The low and the high edge at each x: bounds, or a spread."""


@dataclass(frozen=True)
class LineChart:
    """Curves over one axis. With `steps`, each value holds until the next x."""

    curves: Sequence[Curve]
    x_label: str
    y_label: str
    caption: str = ""
    steps: bool = False


@dataclass(frozen=True)
class IntervalChart:
    """A bar for each label in each panel: solid up to its low end, and pale up to its high end."""

    labels: Sequence[str]
    panels: Mapping[str, Sequence[Interval]]
    caption: str = ""


@dataclass(frozen=True)
class ShareChart:
    """A bar for each label, split into shares. Each part has an amount for each label."""

    labels: Sequence[str]
    parts: Mapping[str, Sequence[float]]
    caption: str = ""


@dataclass(frozen=True)
class DifferenceChart:
    """For each label, the differences of paired runs, with their mean and its interval."""

    labels: Sequence[str]
    runs: Sequence[Sequence[float]]
    estimates: Sequence[Estimate]
    figure: str
    caption: str = (
        "A small dot is the difference in one pair of runs. The large dot is their mean, and the "
        "bar is its confidence interval."
    )


@dataclass(frozen=True)
class HostMap:
    """The hosts and cells of one or more labelled packings, side by side."""

    cloud: Cloud
    packings: Sequence[tuple[str, Result]]
    most_cards: int


@dataclass(frozen=True)
class HtmlOnly:
    """Charts, host maps and other blocks that are worked out only for an HTML page."""

    build: Callable[[], Iterable[Block | None]]


Chart = LineChart | IntervalChart | ShareChart | DifferenceChart
Block = Text | Table | Bullets | Facts | Code | Section | Chart | HostMap | HtmlOnly


@dataclass(frozen=True)
class Page:
    """A whole report: what it is about, the answer in a sentence, and the evidence."""

    subject: str
    finding: Text
    blocks: Sequence[Block | None] = ()
    closing: Block | None = None
    """It comes after the caveats: how to read the figures, or what to do next."""
    records: Callable[[], Sequence[Record]] | None = None
    """The rows of the CSV file. By default they are those of the first table."""
    caveats: Sequence[Caveat] = ()
    most_caveats: int = 10

    def content(self, html: bool = False) -> list[Block]:
        return visible((*self.blocks, self._warnings(), self._aside(html), self.closing), html)

    def _aside(self, html: bool) -> Block:
        texts = [caveat.text for caveat in self.caveats if caveat.aside]
        title = f"Notes that bear on nothing here: {len(texts):,}"
        if html:
            return Section(title, [Bullets(texts)], "quiet", folded=True)
        return Text(f"{title}; --json lists them." if texts else "", "quiet")

    @property
    def _shown(self) -> list[Caveat]:
        shown = (caveat for caveat in self.caveats if not caveat.aside)
        return sorted(shown, key=lambda c: (not c.is_missing_fact, not c.bears_on))

    @property
    def warnings(self) -> list[str]:
        """Those that bear on a figure come first."""
        texts = (
            f"{c.text} (affects: {', '.join(c.bears_on)})" if c.bears_on else c.text
            for c in self._shown
        )
        return list(dict.fromkeys(texts))

    def _warnings(self) -> Section:
        """A cut list still counts what is not modelled."""
        caveats, items = self._shown, self.warnings
        omitted = dict.fromkeys(c.not_modelled for c in caveats if c.not_modelled)
        cut = omitted and len(items) > self.most_caveats
        blocks = (
            Bullets(items, self.most_caveats, lines=min(self.most_caveats, 6)),
            Text(f"Not modelled ({len(omitted):,}): {', '.join(omitted)}", lines=2)
            if cut
            else None,
        )
        return Section(f"Warnings: {len(items):,}", blocks, "warning")


def visible(blocks: Iterable[Block | None], html: bool) -> list[Block]:
    """The blocks that have something to show."""
    found: list[Block] = []
    for block in blocks:
        match block:
            case None | Text("") | Table(rows=[]) | Bullets([]) | Facts([]) | Code([]):
                pass
            case HtmlOnly(build):
                found += visible(build(), html) if html else []
            case Section(title, inner, tone, folded):
                if shown := visible(inner, html):
                    found.append(Section(title, shown, tone, folded))
            case _:
                found.append(block)
    return found
