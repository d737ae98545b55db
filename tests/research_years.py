"""More years like the research cloud's: its hosts and its mix of guests, with new arrivals."""

import json
import lzma
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "benchmarks" / "research-cloud"
CONF = FOLDER / "nova.conf"
HOURS_IN_A_MONTH = 730


def shipped_year():
    return json.loads(lzma.decompress((FOLDER / "cloud-history.json.xz").read_bytes()))


def research_year(seed):
    """Each boot is one of the shipped year's, drawn at random, at the time of another.

    The members of a server group keep their places, since they boot together.
    """
    year, rng = shipped_year(), np.random.default_rng(seed)
    single = [request for request in year["requests"] if "group" not in request]
    requests = [request for request in year["requests"] if "group" in request]
    end = max(request["arrive"] for request in single)
    for number, (like, when) in enumerate(rng.integers(len(single), size=(len(single), 2))):
        like, arrive = single[like], single[when]["arrive"]
        request = like | {"name": f"vm-{number}", "arrive": arrive}
        if "depart" in like:
            request["depart"] = arrive + like["depart"] - like["arrive"]
        elif arrive < like["arrive"]:  # It was seen to stay only until the end of the year.
            seen = end - like["arrive"]
            longer = (
                r for r in rng.choice(single, 200) if r.get("depart", end) - r["arrive"] >= seen
            )
            if "depart" in (other := next(longer, like)):
                request["depart"] = arrive + other["depart"] - other["arrive"]
        requests.append(request)
    return year | {"requests": sorted(requests, key=lambda request: request["arrive"])}
