"""Reads the options that are a share of a host or of a pool."""

from contextlib import suppress

from instances.errors import InputError


def parse_share(what: str, given: float | str) -> float | None:
    """Read a share such as `0.2` or `20%`. The word `none` gives None."""
    if (text := str(given).strip().lower()) == "none":
        return None
    with suppress(ValueError):
        share = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 6)
        if 0 <= share <= 1:
            return share
    raise InputError(f"{what} is a share up to 1, such as 0.2 or 20%, or none; got {given!r}")
