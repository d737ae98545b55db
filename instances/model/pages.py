"""Memory page sizes, always in KiB."""

import re

from instances.errors import InputError

SMALL_PAGE_KB = 4

_SIZE = re.compile(r"([0-9]{1,10}) ?(?:([KMG])(?:i?B)?)?", re.IGNORECASE)
_UNIT_KB = {"K": 1, "M": 2**10, "G": 2**20}


def parse_page_size(written: str, place: str) -> int:
    match = _SIZE.fullmatch(written.strip())
    if not match or not int(match[1]):
        raise InputError(f"{written!r} is not a page size such as 2MB, 1GB or 2048", place)
    return int(match[1]) * _UNIT_KB[(match[2] or "K").upper()]


def page_size_name(size_kb: int) -> str:
    unit = next(unit for unit in "GMK" if size_kb % _UNIT_KB[unit] == 0)
    return f"{size_kb // _UNIT_KB[unit]}{unit}B"
