"""The hook of `kcache exec` runs this file as the module _kcache_NAME, to start the adapter NAME.

The module stands in for the kcache package. So the hook's copy does not clash with a kcache package
that the program itself imports.
"""

import importlib
import os

__path__ = [os.path.dirname(os.path.dirname(__file__))]
importlib.import_module(f"{__name__}.adapters.{__name__.removeprefix('_kcache_')}").install()
