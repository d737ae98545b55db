"""Runs under Nova's own interpreter, and imports nothing of the planner."""

import logging
import warnings

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)

import nova.tests.functional  # noqa: E402, F401  (sets up eventlet, so it goes first)
