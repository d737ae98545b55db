"""The options of the objective `balance`."""

from fractions import Fraction
from math import lcm
from numbers import Real

from instances.errors import InputError
from instances.formats.result import LoadWeights

LARGEST_WEIGHT = 100


def load_weights(objective: str, cpu: float | None, memory: float | None) -> LoadWeights | None:
    """The weights of `balance` as whole numbers in the same proportion; None for `cost`."""
    if objective not in ("cost", "balance"):
        raise InputError(f"the objective must be 'cost' or 'balance'; got {objective!r}")
    if objective == "cost":
        if cpu is not None or memory is not None:
            raise InputError("the CPU and memory weights apply only to the objective 'balance'")
        return None
    weights = _weight("CPU", cpu), _weight("memory", memory)
    if not any(weights):
        raise InputError("the CPU and memory weights cannot both be 0")
    scale = lcm(*(weight.denominator for weight in weights))
    return LoadWeights(*(int(weight * scale) for weight in weights))


def _weight(resource: str, given: object) -> Fraction:
    if given is None:
        return Fraction(1)
    if isinstance(given, Real) and 0 <= float(given) <= LARGEST_WEIGHT:
        weight = Fraction(f"{float(given):.9f}")
        if 100 % weight.denominator == 0:
            return weight
    expected = f"from 0 to {LARGEST_WEIGHT}, with at most two decimals"
    raise InputError(f"the {resource} weight must be {expected}; got {given!r}")
