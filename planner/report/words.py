"""Names and numbers as people read them."""

from typing import TYPE_CHECKING

from instances.model.units import size

if TYPE_CHECKING:
    from instances.formats.doubt import Range
    from instances.formats.result import Interval

OBJECTIVE_LABELS = {
    "admitted": "Admitted value",
    "soft_misses": "Soft misses",
    "host_cost": "Host cost",
    "peak_load": "Peak load",
    "stopped": "Stopped guests",
    "waves": "Waves",
    "guests": "New guests",
    "hot_hosts": "Hosts left hot",
    "moves": "Moves",
    "memory_mb": "Memory moved",
}


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6f}".rstrip("0").rstrip(".")


def span(figure: "Interval") -> str:
    low, high = number(figure.low), number(figure.high)
    return low if figure.low == figure.high else f"{low} to {high}"


def known_range(figure: "Range") -> str:
    if figure.high is None:
        return f"at least {number(figure.low)}" if figure.low else "unknown"
    return (
        number(figure.low) if figure.is_exact else f"{number(figure.low)} to {number(figure.high)}"
    )


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since paths and numbered names differ at their ends."""
    text, kept = printable(text), (most - 1) // 2
    return text if len(text) <= most else f"{text[:kept]}…{text[-kept:]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def objective_label(name: str) -> str:
    return OBJECTIVE_LABELS.get(name, name)


def event_label(name: str) -> str:
    return name.replace("_", " ")


def objective_figure(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name == "memory_mb":
        return size(value)
    return f"{value:.2%}" if name == "peak_load" else number(value)


def gap(value: float, bound: float) -> str:
    """The distance to the bound, as a share of the bound. A gap above 0 never rounds to 0%."""
    if not bound:
        return f"gap {number(abs(value))}"
    share = abs(value - bound) / abs(bound)
    return "gap under 0.01%" if 0 < share < 0.0001 else f"gap {share:.2%}"
