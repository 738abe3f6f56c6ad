"""The adapters that `kcache exec` starts, one for each framework. They are not a public API.

An adapter is a module with `install()`, and a row in lib/config/adapters.h. It waits with
`watcher.when_defined` until the framework has defined the code that asks its own cache, and wraps
that code. The wrapper calls `memoize`, or `get` and `put`, with the framework's key and all that
this key leaves out. It reports what it cannot cache through `hook_library`.
"""
