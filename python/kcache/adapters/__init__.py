"""The adapters that `kcache exec` starts, one for each framework. They are not a public API."""
