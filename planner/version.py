"""The installed version, which takes a while to look up."""

from importlib.metadata import version

__version__ = version("planner")
