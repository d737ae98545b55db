"""The options that follow a policy's name and a colon: `cpu_weight=1,memory_weight=1`."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from instances.errors import InputError, suggestion
from instances.nova.config import OPTIONS
from solvers import NovaPolicy, Policy, ProxmoxPolicy

_PROXMOX_OPTIONS: dict[str, dict[str, type]] = {
    "basic": {"unchecked": bool},
    "static": {"cpu_weight": float, "memory_weight": float, "unchecked": bool},
}


def with_options(policy: Policy, text: str) -> Policy:
    if isinstance(policy, NovaPolicy):
        return replace(policy, config=policy.config.with_options(_split(text, OPTIONS)))
    if isinstance(policy, ProxmoxPolicy):
        kinds = _PROXMOX_OPTIONS[policy.mode]
        values = {key: _typed(key, value, kinds[key]) for key, value in _split(text, kinds).items()}
        return replace(policy, **values)
    raise InputError("it takes no options")


def _split(text: str, known: Collection[str]) -> dict[str, str]:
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


def _typed(key: str, value: str, kind: type) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        wanted = "true or false" if kind is bool else "a number"
        raise InputError(f"{key} must be {wanted}, not {value!r}") from None
