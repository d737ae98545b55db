"""One contender on one instance. The clock starts after the imports and the reading."""

import json
import sys
from importlib import import_module
from pathlib import Path

from instances.resolve import read_cloud
from tests.benchmarks.peers.lap import Inexpressible, Lap


def main(module, instance, folder, seconds, optimum):
    contender = import_module(f"tests.benchmarks.peers.{module}")
    cloud = read_cloud(instance)
    lap = Lap(Path(folder), float(seconds), json.loads(optimum))
    lap.save()
    try:
        contender.solve(cloud, lap)
    except Inexpressible:
        lap.save(ending="cannot express it")
    except MemoryError:
        lap.save(ending="out of memory")


main(*sys.argv[1:])
