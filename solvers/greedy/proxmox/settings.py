"""The rebalancer's settings: those given, or else the cluster's `crs`, or else Proxmox's own."""

from collections.abc import Iterator
from math import nan

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.ha import crs_settings, is_dynamic
from solvers.greedy.proxmox.scoring import LOAD_WEIGHTS, TOPSIS_WEIGHTS, Weights

_METHODS = "bruteforce", "topsis"
_PREFIX = "ha-auto-rebalance-"
_LARGEST_WEIGHT = 10**6


class RebalanceSettings:
    """The imbalance at which Proxmox acts, the gain that it asks of a move, and its weights."""

    def __init__(
        self,
        cloud: Cloud,
        mode: str | None,
        method: str | None,
        threshold: float | None,
        margin: float | None,
        cpu_weight: float | None,
        memory_weight: float | None,
    ) -> None:
        self._crs = crs_settings(cloud)
        self._own_mode = "dynamic" if is_dynamic(cloud) else "static"
        self.mode = self._own_mode if mode is None else str(mode).lower()
        if self.mode not in ("static", "dynamic"):
            raise InputError(f"the mode must be 'static' or 'dynamic'; got {mode!r}")
        self.configured_method = (
            self._crs.get(f"{_PREFIX}method", _METHODS[0]) if self._crs else None
        )
        self.methods = [name for name in _METHODS if method is None or name == str(method).lower()]
        if not self.methods:
            raise InputError(f"the method must be 'bruteforce' or 'topsis'; got {method!r}")
        threshold = self._number("threshold, in percent,", "threshold", threshold, 100)
        margin = self._number("margin, in percent,", "margin", margin, 100)
        self.threshold = 0.3 if threshold is None else threshold / 100
        self.margin = 0.1 if margin is None else margin / 100
        cpu = self._number("CPU weight", "cpu-weight", cpu_weight, _LARGEST_WEIGHT)
        memory = self._number("memory weight", "mem-weight", memory_weight, _LARGEST_WEIGHT)
        if cpu == memory == 0:
            raise InputError("the CPU and memory weights cannot both be 0")
        self.load_weights, self.topsis_weights = LOAD_WEIGHTS, TOPSIS_WEIGHTS
        if cpu is not None or memory is not None:
            weights = Weights(1 if cpu is None else cpu, 1 if memory is None else memory)
            self.load_weights = self.topsis_weights = weights

    def remarks(self) -> Iterator[str]:
        shown = f"this shows what {self.mode} mode would do"
        if self._crs and self._crs.get("ha", "basic") == "basic":
            yield f"crs mode basic never rebalances; {shown}"
        elif self._crs and self.mode != self._own_mode:
            yield f"the crs mode is {self._own_mode}; {shown}"
        elif self._crs and self._crs.get("ha-auto-rebalance", "0") in ("0", "no", "off", "false"):
            yield "ha-auto-rebalance is off; this shows what it would do if it were on"

    def _number(self, what: str, key: str, given: float | None, most: int) -> float | None:
        written = self._crs.get(_PREFIX + key) if given is None else given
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
