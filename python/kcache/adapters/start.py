"""The hook of `kcache exec` runs this file as the module _kcache_NAME, to start the adapter _NAME.

The module serves as a package for the files beside it. So they do not clash with a kcache package
that the program itself imports.
"""

import importlib
import os

__path__ = [os.path.dirname(__file__)]
importlib.import_module(f"{__name__}.{__name__.removeprefix('_kcache')}").install()
