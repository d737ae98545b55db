"""The verifier: judges a packing by docs/reference/rules.md, with no solver's arithmetic."""

from solvers.verify.claims import verify_result
from solvers.verify.packing import Evaluation, check
from solvers.verify.running import existing_violations

__all__ = ["Evaluation", "check", "existing_violations", "verify_result"]
