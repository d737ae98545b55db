"""The problem: file formats, the cloud, and importers. `__init__.pyi` lists its common names.

Each name is imported on first use, since pydantic is slow to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
