"""Use from Prometheus's replies to `query_range`, for the libvirt exporter and for Ceilometer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np

from instances.errors import InputError
from instances.importers.usage.roster import Roster
from instances.importers.usage.spool import Spool, Times, Use, Values
from instances.importers.usage.times import LAST_TIME, spacing_of

CPU = "libvirt_domain_info_cpu_time_seconds_total"
DELAY = "libvirt_domain_vcpu_delay_seconds_total"
RSS = "libvirt_domain_memory_stats_rss_bytes"
INFO = "libvirt_domain_openstack_info"
CEILOMETER_CPU = "ceilometer_cpu"
CEILOMETER_MEMORY = "ceilometer_memory_usage"
METRICS = CPU, DELAY, RSS, INFO, CEILOMETER_CPU, CEILOMETER_MEMORY

# These turn each metric's unit into seconds or MiB.
_SCALES = {CPU: 1, DELAY: 1, RSS: 2**-20, CEILOMETER_CPU: 1e-9, CEILOMETER_MEMORY: 1}
_LOOKBACK = 300  # Prometheus repeats a series' last sample for this many seconds.
_LONGEST_POLL = 900  # sg-core repeats a sample until Ceilometer polls again.

Labels = tuple[tuple[str, str], ...]


class Replies:
    """Gathers replies, in any order. A series may be spread over many."""

    def __init__(self, file: IO[bytes]) -> None:
        self._points = Spool[Labels](file, np.float64)
        self._owners: defaultdict[tuple[str, str | None], dict[str, str]] = defaultdict(dict)
        """The ids and names of the servers of a domain, on one host or, with None, on any."""
        self._saved: set[Labels] = set()

    def add(self, reply: Any, is_saved: bool = False) -> int:
        """Returns the number of its series."""
        result = _result(reply)
        for index, series in enumerate(result):
            place = f"data.result[{index}]"
            labels = series.get("metric") if isinstance(series, dict) else None
            if not isinstance(labels, dict) or not all(isinstance(v, str) for v in labels.values()):
                raise InputError("should have labels under `metric`", place)
            if (metric := labels.get("__name__")) not in METRICS:
                fault = f"{metric[:80]} is not read" if metric else "the series has no metric name"
                raise InputError(
                    f"{fault}; query these, without rate(): {', '.join(METRICS)}", place
                )
            key = "resource" if metric.startswith("ceilometer") else "domain"
            for needed in (key, "instance_id") if metric == INFO else (key,):
                if needed not in labels:
                    raise InputError(f"{metric} lacks the label `{needed}`", place)
            if metric == INFO:
                for host in labels.get("instance", ""), None:
                    owners = self._owners[labels["domain"], host]
                    owners[labels["instance_id"]] = labels.get("instance_name", "")
            else:
                self._points.add(whole := tuple(sorted(labels.items())), *_points(series, place))
                if is_saved:
                    self._saved.add(whole)
        return len(result)

    def store(self, roster: Roster, use: Use) -> None:
        """A guest that changed host has two series. Where they overlap, the higher counts."""
        delays: defaultdict[Labels, list[Labels]] = defaultdict(list)
        for key in self._points:
            if ("__name__", DELAY) in key:
                delays[_of_domain(key)].append(key)
        for key in self._points:
            labels = dict(key)
            metric = labels["__name__"]
            if metric == DELAY or (server := self._server(labels, roster)) is None:
                continue
            if metric in (RSS, CEILOMETER_MEMORY):
                times, values = self._points.read(key)
                use.add((server, "memory"), times, values * _SCALES[metric])
                continue
            most = 2 * roster.sizes["cpu"][server]
            times, cpus = self._rates(key, most)
            for delay in _each_vcpu_once(delays.get(_of_domain(key), [])):
                waited_at, waiting = self._rates(delay, most)
                _, own, theirs = np.intersect1d(times, waited_at, True, return_indices=True)
                cpus[own] += waiting[theirs]
            use.add((server, "cpu"), times, cpus)

    def _server(self, labels: Mapping[str, str], roster: Roster) -> int | None:
        if labels["__name__"].startswith("ceilometer"):
            return roster.find(labels["resource"], labels.get("resource_name", "").split(":")[0])
        if "instance_id" in labels:
            return roster.find(labels["instance_id"], labels.get("instance_name", ""))
        # Two database cells may each have a domain of one name.
        domain = labels["domain"]
        owners = self._owners[domain, labels.get("instance", "")] or self._owners[domain, None]
        if len(owners) > 1:
            raise InputError(
                f"the domain {domain} is ambiguous: {INFO} gives it several ids", "--usage"
            )
        if owners:
            return roster.find(*next(iter(owners.items())))
        if (server := roster.find(domain)) is None:
            roster.unmatched.pop(domain, None)
            roster.unmatched[f"{domain} (which has no {INFO})"] = None
        return server

    def _rates(self, key: Labels, most: float) -> tuple[Times, Values]:
        """A counter's growth per second from each point to the next, except across a gap."""
        metric = dict(key)["__name__"]
        times, counts = self._points.read(key)
        if key in self._saved:
            times, counts = _without_lookback(times, counts)
        longest = _LONGEST_POLL if metric == CEILOMETER_CPU else _LOOKBACK
        times, counts = _without_repeats(times, counts, longest)
        seconds, growth = np.diff(times), np.diff(counts)
        was_reset = growth < 0
        rates = np.where(was_reset, counts[1:], growth) * _SCALES[metric] / seconds
        # A counter that only slipped back did not start again from zero.
        known = (seconds <= 1.75 * spacing_of(times)) & ~(was_reset & (rates > most))
        return times[:-1][known], rates[known]


def _result(reply: Any) -> list[Any]:
    if not isinstance(reply, dict) or "status" not in reply:
        raise InputError("this is no reply of Prometheus's API")
    if reply["status"] != "success":
        raise InputError(f"Prometheus answered with an error: {reply.get('error', 'no cause')}")
    warnings = reply.get("warnings") or []
    listed = map(str, warnings if isinstance(warnings, list) else [warnings])
    faults = [warning for warning in listed if not warning.startswith("PromQL info")]
    if faults or reply.get("isPartial"):
        cause = faults[0] if faults else "it is marked as partial"
        raise InputError(f"the reply may lack samples, so query again: {cause}")
    data = reply.get("data")
    if not isinstance(data, dict) or not isinstance(result := data.get("result"), list):
        raise InputError("should be a list of series", "data.result")
    only_info = all(isinstance(s, dict) and INFO in str(s.get("metric")) for s in result)
    if data.get("resultType") != "matrix" and not only_info:
        raise InputError("it has no series over time; ask /api/v1/query_range", "data.resultType")
    return result


def _points(series: Mapping[str, Any], place: str) -> tuple[Times, Values]:
    try:
        pairs = np.asarray(series.get("values"), dtype=np.float64)
        times, values = pairs.reshape(len(pairs), 2).T
        if ((times >= 0) & (times <= LAST_TIME)).all():
            is_sample = (values >= 0) & (values < 1e30)
            return np.rint(times).astype(np.int64), np.where(is_sample, values, np.nan)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError("should be pairs of Unix seconds and a number", f"{place}.values")


def _of_domain(key: Labels) -> Labels:
    return tuple(label for label in key if label[0] in ("domain", "instance", "job"))


def _each_vcpu_once(delays: list[Labels]) -> Iterator[Labels]:
    """Replies may hold the sum over the vCPUs as well as each one, or two replicas' copies."""
    by_vcpu = {dict(key).get("vcpu"): key for key in delays}
    yield from [by_vcpu[None]] if None in by_vcpu else by_vcpu.values()


def _without_lookback(times: Times, counts: Values) -> tuple[Times, Values]:
    """Where a busy counter stands still just before its series breaks off, no sample was taken."""
    if len(times) < 3:
        return times, counts
    ends = np.flatnonzero(np.append(np.diff(times) > 1.75 * spacing_of(times), True))
    changed = np.maximum.accumulate(np.where(np.diff(counts, prepend=-1), np.arange(len(times)), 0))
    kept = np.ones(len(times), dtype=bool)
    for end in ends[times[ends] - times[changed[ends]] <= _LOOKBACK]:
        kept[changed[end] + 1 : end + 1] = False
    return times[kept], counts[kept]


def _without_repeats(times: Times, counts: Values, longest: int) -> tuple[Times, Values]:
    """A counter that is read more often than it is updated would seem to idle and then burst."""
    changes = np.diff(counts, prepend=-1) != 0
    if changes.all() or changes.sum() < 3:
        return times, counts
    if not spacing_of(times) < (period := spacing_of(times[changes])) <= longest:
        return times, counts
    unchanged_for = times - np.maximum.accumulate(np.where(changes, times, 0))
    kept = np.diff(unchanged_for // period, prepend=0) > 0
    return times[changes | kept], counts[changes | kept]
