"""Other arrival orders of the same requests."""

import random
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from instances.model.cloud import Cloud
from planner.commands.regret.report import Spread


def shuffled(cloud: Cloud, seed: int, turn: int) -> Cloud:
    """Requests keep their times, so that the optimum's admitted value stays what it was."""
    order = random.Random(f"{seed}/{turn}").sample(cloud.requests, len(cloud.requests))
    return replace(cloud, requests=tuple(order))


def spread(values: Sequence[float]) -> Spread:
    return Spread(min(values), median(values), max(values))
