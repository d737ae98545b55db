"""An instance with the measured use of its servers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from statistics import median_high

import numpy as np

from instances.errors import InputError
from instances.formats import limits
from instances.formats.schema import Instance, SeriesSpec, ServerSpec, UsageSpec
from instances.formats.series import as_samples, encode
from instances.importers.usage.roster import Roster
from instances.importers.usage.sources import UsageSources
from instances.importers.usage.spool import Spool, Use, scratch_file
from instances.importers.usage.times import Spans, date_text, step_for
from instances.model.measurements import DAY, LEAST_SECONDS
from instances.model.names import copy_names, some_of

_COARSE_STEP = 3600
_COARSE_NOTE = "the measured use is in means over "
_HIGHEST_SHARE = 1.27


@dataclass(frozen=True)
class Attached:
    """The instance, and what to tell the user about its measurements."""

    instance: Instance
    summary: str
    warnings: Mapping[str, list[str]]
    """Each warning, with the names of the servers or series that it is about."""


def attach_usage(
    instance: Instance, sources: UsageSources, announce: Callable[[str], None] = lambda _: None
) -> Attached:
    """Any earlier measurements are replaced."""
    roster = Roster(instance)
    if not roster.names:
        raise InputError("the instance has no running servers to attach it to", "--usage")
    series: defaultdict[int, dict[str, str]] = defaultdict(dict)
    seconds, above = np.zeros(len(roster.names)), set()
    sample_seconds: list[int] = []
    with scratch_file() as scratch:
        use: Use = Spool(scratch, np.float32)
        sources.read(roster, use, announce)
        announce("storing the measurements")
        period = _period(use, roster, sources)
        for server, resource in use:
            times, values = use.read((server, resource))
            if not len(times):
                continue
            spans = Spans.of(times, period.step)
            means = spans.means(values, period.start // period.step, period.intervals)
            shares = means / max(1, roster.sizes[resource][server])
            if known := np.count_nonzero(~np.isnan(shares)):
                series[server][resource] = encode(as_samples(shares))
            if resource == "cpu":
                seconds[server] = known * period.step
                sample_seconds.append(period.step * _usual_length(spans))
                if (means > _HIGHEST_SHARE * roster.most_cpus[server]).any():
                    above.add(server)
    if not seconds.any():
        raise InputError(f"no sample lies in the period {_dates(period)}", "--usage")
    by_name = {roster.names[server]: SeriesSpec(**own) for server, own in series.items()}
    bare = without_usage(instance)
    fields = {
        "usage": period,
        "servers": tuple(entry for spec in bare.servers for entry in _entries(spec, by_name)),
        "notes": (*bare.notes, *_notes(median_high(sample_seconds))),
    }
    short = np.flatnonzero(seconds < LEAST_SECONDS)
    warnings = {
        "series that match no running server": list(roster.unmatched),
        "servers that count at their full size, with under a day of CPU samples": [
            roster.names[server] for server in short
        ],
        f"servers whose CPU use is cut to {_HIGHEST_SHARE:.0%} of their size": [
            roster.names[server] for server in sorted(above)
        ],
    }
    summary = (
        f"Measured {len(seconds) - len(short):,} of {len(seconds):,} servers for "
        f"{_duration(period.intervals * period.step)}, {_dates(period)}, in intervals of "
        f"{_duration(period.step)}"
    )
    found = {text: names for text, names in warnings.items() if names}
    return Attached(bare.model_copy(update=fields), summary, found)


def without_usage(instance: Instance) -> Instance:
    servers = (s.model_copy(update={"usage": None}) if s.usage else s for s in instance.servers)
    notes = tuple(note for note in instance.notes if not note.startswith(_COARSE_NOTE))
    return instance.model_copy(update={"usage": None, "servers": tuple(servers), "notes": notes})


def _period(use: Use, roster: Roster, sources: UsageSources) -> UsageSpec:
    """From the first sample of CPU use to the last, within the period that was asked for."""

    def each_series() -> Iterator[np.ndarray]:
        return (t for key in use if key[1] == "cpu" and len(t := use.read(key)[0]))

    if next(each_series(), None) is None:
        if not roster.unmatched:
            raise InputError("it has no samples of CPU use", "--usage")
        cause = f"no series of CPU use matches a server. It has {some_of(roster.unmatched)}"
        raise InputError(f"{cause}, and the servers are {some_of(roster.names)}", "--usage")
    step = step_for(each_series())
    spans = (Spans.of(times, step) for times in each_series())
    firsts, ends = zip(*((int(span.firsts[0]), span.end) for span in spans), strict=True)
    first, end = min(firsts), max(ends)
    if sources.until is not None:
        end = min(end, sources.until // step)
    if sources.days is not None:
        asked_end = end if sources.until is None else sources.until // step
        first = max(first, asked_end - ceil(sources.days * DAY / step))
    whole = f"the samples run from {date_text(min(firsts) * step)} to {date_text(max(ends) * step)}"
    if end <= first:
        raise InputError(f"{whole} UTC, outside the period", "--usage-until")
    most = min(limits.INTERVALS, limits.SAMPLES // len({server for server, _ in use}))
    if end - first > most:
        cause = (
            f"{whole} UTC, which is past the limit; give --usage-days {most * step // DAY} or less"
        )
        raise InputError(cause, "--usage")
    return UsageSpec(start=first * step, step=step, intervals=end - first)


def _entries(spec: ServerSpec, series: Mapping[str, SeriesSpec]) -> Iterator[ServerSpec]:
    """Copies get an entry each if any of them was measured."""
    names = copy_names(spec.name, spec.count)
    if not any(name in series for name in names):
        yield spec
        return
    for name in names:
        yield spec.model_copy(update={"name": name, "count": None, "usage": series.get(name)})


def _usual_length(spans: Spans) -> int:
    """The length of the samples that cover the most time, in intervals."""
    return int(np.bincount(spans.lengths, spans.lengths).argmax())


def _notes(sample_seconds: int) -> Iterator[str]:
    if sample_seconds > _COARSE_STEP:
        yield f"{_COARSE_NOTE}{_duration(sample_seconds)}, which hide shorter peaks"


def _dates(period: UsageSpec) -> str:
    end = period.start + period.intervals * period.step
    return f"from {date_text(period.start)} to {date_text(end)} UTC"


def _duration(seconds: int) -> str:
    units = ("day", DAY), ("hour", 3600), ("minute", 60)
    unit, length = next(entry for entry in units if seconds >= entry[1])
    count = round(seconds / length, 1)
    return f"{count:g} {unit}{'s' * (count != 1)}"
