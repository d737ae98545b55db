"""Checks on the settings of a solve, shared by the command line and the Python API."""

from collections.abc import Callable
from fractions import Fraction
from math import lcm
from numbers import Integral, Real

from instances.errors import InputError
from instances.formats.result import LoadWeights
from solvers import Budget, Progress

MOST_SECONDS = 10**7
MOST_WORKERS = 1024
LARGEST_SEED = 2**31 - 1
LARGEST_WEIGHT = 100
MOST_SHUFFLES = 1000


def start_budget(
    time_limit: float,
    workers: int | None,
    seed: int,
    started: float,
    on_progress: Callable[[Progress], None] | None = None,
) -> Budget:
    if not isinstance(time_limit, Real) or not 0 < float(time_limit) <= MOST_SECONDS:
        expected = f"above 0 and at most {MOST_SECONDS:,} seconds"
        raise InputError(f"the time limit must be {expected}; got {time_limit!r}")
    if workers is not None:
        workers = _whole_number("the number of workers", workers, 1, MOST_WORKERS)
    return Budget(
        time_limit=float(time_limit),
        workers=workers,
        seed=checked_seed(seed),
        started=started,
        on_progress=on_progress,
    )


def checked_seed(seed: int) -> int:
    return _whole_number("the seed", seed, 0, LARGEST_SEED)


def shuffle_count(shuffles: int) -> int:
    return _whole_number("the number of shuffles", shuffles, 0, MOST_SHUFFLES)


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


def _whole_number(what: str, given: object, least: int, most: int) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}; got {given!r}")
    return int(given)
