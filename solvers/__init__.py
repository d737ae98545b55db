"""The solvers, schedulers and verifier. `__init__.pyi` lists all that `planner` may use of them.

Each name is imported on first use, since NumPy, OR-Tools and Numba are slow to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
