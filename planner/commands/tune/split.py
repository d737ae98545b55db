"""Which arrivals the search may see, and which are kept back to judge it."""

from collections import defaultdict
from dataclasses import dataclass, replace

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.model.guests import Request
from planner.questions.replay import shuffled

Periods = tuple[frozenset[str], ...]

# Trials are many, so each replays few orders. The finalists and the winner are judged on more.
_HELD_OUT_FOR_EACH_IN_A_TRIAL, _FINAL_FOR_EACH_IN_A_TRIAL = 5, 3
# With this many arrival times, a shuffle within each leaves nearly the order that was trained on.
_TIMES_OF_A_HISTORY = 50


@dataclass(frozen=True)
class Split:
    """The arrivals to train on and those that are held out, each as a cloud."""

    training: tuple[Cloud, ...]
    in_a_trial: int
    """A trial replays only this many. The best trials replay them all."""
    held_out: tuple[Cloud, ...]
    """They have the same requests at the same times, and so one optimum."""
    periods: Periods = ()
    """Where the split is by time: the later requests' names, to be compared period by period."""
    caveats: tuple[Caveat, ...] = ()


def split(cloud: Cloud, count: int, seed: int) -> Split:
    together: defaultdict[float, list[Request]] = defaultdict(list)
    for request in cloud.requests:
        together[request.arrive].append(request)
    mixed = sum(len(batch) for batch in together.values() if len({r.demand for r in batch}) > 1)
    in_batches = 2 * mixed >= len(cloud.requests) and len(together) < _TIMES_OF_A_HISTORY
    if len(together) < 2 or in_batches:
        return _by_order(cloud, count, seed)
    return _by_time(cloud, count)


def without_series(cloud: Cloud) -> Cloud:
    """The cloud without its measured use, of which the workers would get a copy with each order."""
    if not cloud.file_remainder.usage:
        return cloud
    servers = tuple(
        replace(server, spec=server.spec and server.spec.model_copy(update={"usage": None}))
        for server in cloud.servers
    )
    history = cloud.history_file and cloud.history_file.model_copy(update={"servers": ()})
    return replace(cloud, servers=servers, measurements=None, history_file=history)


def _by_order(cloud: Cloud, count: int, seed: int) -> Split:
    in_a_trial = max(1, count // _HELD_OUT_FOR_EACH_IN_A_TRIAL)
    seen = in_a_trial * _FINAL_FOR_EACH_IN_A_TRIAL if in_a_trial > 1 else 1
    orders = tuple(shuffled(cloud, seed, turn) for turn in range(1, count + seen + 1))
    held_out, training = orders[:count], orders[count:]
    known = set(map(_order_key, training))
    repeats = sum(_order_key(order) in known for order in held_out)
    warning = f"the requests have few distinct orders: {repeats} held-out ones were also tuned on"
    return Split(training, in_a_trial, held_out, caveats=(Caveat(warning),) if repeats else ())


def _order_key(cloud: Cloud) -> tuple[object, ...]:
    arrivals = sorted(cloud.requests, key=lambda request: request.arrive)
    return tuple((r.demand, r.group, r.zone, r.project, r.value, r.depart) for r in arrivals)


def _by_time(cloud: Cloud, count: int) -> Split:
    arrivals = sorted(cloud.requests, key=lambda request: request.arrive)
    half = len(arrivals) // 2
    earlier, later = arrivals[:half], arrivals[half:]
    staying = [r for r in earlier if r.depart is None or r.depart > later[0].arrive]
    count = min(count, len(later))
    periods = tuple(
        frozenset(r.name for r in later[n * len(later) // count : (n + 1) * len(later) // count])
        for n in range(count)
    )
    warning = (
        "arrival times fix the order, so the search saw the earlier half of the requests. The "
        f"figures are for the later half, with the {len(staying):,} earlier ones that had not "
        "left. Its periods are not independent, so take the p-value as a guide"
    )
    training, held_out = (cloud.with_requests(r) for r in (earlier, staying + later))
    return Split((training,), 1, (held_out,), periods, (Caveat(warning),))
