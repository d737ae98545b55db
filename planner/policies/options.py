"""The options that follow a policy's name and a colon: `cpu_weight=1,memory_weight=1`."""

from collections.abc import Collection

from instances.errors import InputError, suggestion


def split_options(text: str, known: Collection[str]) -> dict[str, str]:
    """A value may be a list, so a comma ends it only where the next option begins."""
    values: dict[str, str] = {}
    current = ""
    for piece in filter(str.strip, text.split(",")):
        written, equals, value = (part.strip() for part in piece.partition("="))
        key = written.lower().replace("-", "_")
        if key in known and equals:
            if key in values:
                raise InputError(f"{key} is given twice")
            current, values[key] = key, value
        elif key in known:
            raise InputError(f"{key} needs a value, as in {key}=1")
        elif current and bool(equals) == ("=" in values[current]):
            values[current] += f",{piece.strip()}"
        else:
            listed = f"; it has {', '.join(known)}" if len(known) < 5 else ""
            raise InputError(f"no option is named {written!r}{suggestion(key, known) or listed}")
    return values
