"""The hook of `kcache exec` runs this file as the module _kcache_NAME, to start the adapter NAME.

The hook's copy of the package is named _kcache, so that it does not clash with a kcache package
that the program itself imports.
"""

import importlib
import os
import sys
import types

package = sys.modules.setdefault("_kcache", types.ModuleType("_kcache"))
package.__path__ = [os.path.dirname(os.path.dirname(__file__))]
importlib.import_module(f"_kcache.adapters.{__name__.removeprefix('_kcache_')}").install()
