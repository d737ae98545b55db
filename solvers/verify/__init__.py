"""The verifier: judges a packing by docs/rules.md, sharing no fit arithmetic with a solver."""

from solvers.verify.claims import verify_result
from solvers.verify.standing import standing_faults
from solvers.verify.walk import Verdict, check

__all__ = ["Verdict", "check", "standing_faults", "verify_result"]
