"""The little language of extra-spec values: `>= 4`, `<in> ssd`, `<or> a <or> b`."""

import operator
from collections.abc import Callable

_NUMERIC: dict[str, Callable[[float, float], bool]] = {
    "=": operator.ge,  # Nova reads this as "at least"
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
}
_TEXTUAL: dict[str, Callable[[str, str], bool]] = {
    "s==": operator.eq,
    "s!=": operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
    "<in>": operator.contains,
}


def satisfies(value: str, wish: str) -> bool:
    """A numeric comparison with a word, on which Nova fails outright, is not satisfied."""
    sign, *operands = wish.split() or [""]
    if sign == "<or>":
        return value in operands[::2]
    if sign == "<all-in>":
        return bool(operands) and all(operand in value for operand in operands)
    if sign in _TEXTUAL:
        return bool(operands) and _TEXTUAL[sign](value, operands[0])
    if sign in _NUMERIC:
        try:
            return bool(operands) and _NUMERIC[sign](float(value), float(operands[0]))
        except ValueError:
            return False
    return value == wish
