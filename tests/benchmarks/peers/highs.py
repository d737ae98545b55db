"""The textbook model in HiGHS."""

import sys

import highspy
import numpy as np

from tests.benchmarks.peers.textbook import Textbook


def build(book):
    highs, count = highspy.Highs(), len(book.objective)
    highs.silent()
    status = highs.passModel(
        count,
        len(book.upper),
        len(book.columns),
        int(highspy.MatrixFormat.kRowwise),
        int(highspy.ObjSense.kMinimize),
        book.offset,
        book.objective.astype(float),
        np.zeros(count),
        np.ones(count),
        np.where(book.lower < 0, -np.inf, book.lower),
        np.array(book.upper, dtype=float),
        book.starts.astype(np.int32),
        book.columns,
        book.amounts.astype(float),
        np.full(count, int(highspy.HighsVarType.kInteger), dtype=np.int32),
    )
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refuses the model")
    return highs


def solve(cloud, lap):
    book = Textbook(cloud, lap)
    highs = build(book)

    def improved(event):
        if book.found(event.data_out.mip_solution):
            sys.exit()

    highs.cbMipImprovingSolution.subscribe(improved)
    highs.setOptionValue("threads", lap.cores)
    highs.setOptionValue("mip_rel_gap", 0.0)  # the default would drop the later objectives
    highs.setOptionValue("time_limit", lap.remaining)
    highs.run()
    if highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
        book.found(highs.getSolution().col_value)
    book.proved(highs.getInfo().mip_dual_bound)
