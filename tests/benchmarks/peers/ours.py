"""planner, through its API."""

from unittest.mock import patch

import planner
import planner.commands.solve.analysis  # or the API would import it on the clock
import solvers.exact.column_generation.steps
import solvers.exact.local_search.descent  # noqa: F401
from solvers.exact import driver
from solvers.exact.local_search.precompile import load_now
from solvers.exact.packing import Rank

load_now()  # like every contender's imports, this is off the clock


def solve(cloud, lap):
    solvers = []

    # A Progress names one objective, and a packing's quality is all three.
    class Watched(driver.LexicographicSearch):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            solvers.append(self)
            note()

    def note(_progress=None):
        solver = solvers[0]
        lap.reached(*(driver.in_own_units(solver.problem, r, solver.score[r]) for r in Rank))

    with patch.object(driver, "LexicographicSearch", Watched):
        result = planner.solve(cloud, time_limit=lap.remaining, workers=lap.cores, on_progress=note)
    note()
    lap.record["bounds"] = [objective.bound for objective in result.objectives.values()]
    lap.hand_in(result.placements)
