"""The rebalancer's settings: those given, or else the cluster's `crs`, or else Proxmox's own."""

from collections.abc import Mapping
from math import nan

from instances.errors import InputError
from instances.importers.proxmox.build import SCOPE
from instances.model.cloud import Cloud
from solvers import RebalanceMethod, RebalanceSettings, Weights

METHODS: tuple[RebalanceMethod, ...] = "bruteforce", "topsis"
_PREFIX = "ha-auto-rebalance-"
_LARGEST_WEIGHT = 10**6


def crs_of(cloud: Cloud) -> dict[str, str]:
    found = (aggregate for aggregate in cloud.aggregates if aggregate.name == "crs")
    return {key.removeprefix(SCOPE): text for a in found for key, text in a.metadata.items()}


def chosen_methods(method: str | None) -> tuple[RebalanceMethod, ...]:
    chosen = tuple(name for name in METHODS if method is None or name == str(method).lower())
    if not chosen:
        raise InputError(f"the method must be 'bruteforce' or 'topsis'; got {method!r}")
    return chosen


def configured_method(crs: Mapping[str, str]) -> str | None:
    return crs.get(f"{_PREFIX}method", METHODS[0]) if crs else None


def chosen_settings(
    crs: Mapping[str, str],
    threshold: float | None,
    margin: float | None,
    cpu_weight: float | None,
    memory_weight: float | None,
) -> RebalanceSettings:
    def setting(what: str, key: str, given: float | None, most: int) -> float | None:
        written = crs.get(_PREFIX + key) if given is None else given
        if written is None:
            return None
        try:
            number = float(written)
        except (TypeError, ValueError):
            number = nan
        if not 0 <= number <= most:
            place = f"crs: {_PREFIX}{key}" if given is None else ""
            raise InputError(f"the {what} must be from 0 to {most:,}; got {written!r}", place)
        return number

    threshold = setting("threshold, in percent,", "threshold", threshold, 100)
    margin = setting("margin, in percent,", "margin", margin, 100)
    cpu = setting("CPU weight", "cpu-weight", cpu_weight, _LARGEST_WEIGHT)
    memory = setting("memory weight", "mem-weight", memory_weight, _LARGEST_WEIGHT)
    limits = (
        RebalanceSettings.threshold if threshold is None else threshold / 100,
        RebalanceSettings.margin if margin is None else margin / 100,
    )
    if cpu is None and memory is None:
        return RebalanceSettings(*limits)
    weights = Weights(1 if cpu is None else cpu, 1 if memory is None else memory)
    if not any(weights):
        raise InputError("the CPU and memory weights cannot both be 0")
    return RebalanceSettings(*limits, weights, weights)
