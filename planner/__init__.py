"""An offline placement planner for virtual machines.

docs/developers/api.md describes the public names, and `__init__.pyi` lists them. Each is imported
on first use, since the command line passes through here and must start quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
