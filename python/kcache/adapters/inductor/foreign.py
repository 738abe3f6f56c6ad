"""Finds foreign code, which is code that is not PyTorch's own, in the places where it decides what
a graph compiles to.

PyTorch's keys cover PyTorch's files, and no function that a program has put in their place or
registered beside them. A hash of such a function would miss the globals that it reads.
"""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import torch

from ..hook_library import Bypass

_OWN_PACKAGES = {"torch", "torchgen", "functorch", "sympy", "triton", "typing_extensions", "numpy"}
_OWN_PACKAGES |= {"_kcache", "pybind11_builtins", *sys.stdlib_module_names} - {"unittest"}
_OWN_NAMESPACES = re.compile(
    "aten|prims?|inductor|rngprims|higher_order|_?c10d(_functional(_autograd)?)?|_dtensor|symm_mem|"
    "_?quantized(_decomposed)?|mkl(dnn)?|onednn|profiler|streams|debugprims|fsdp|ao"
)
# These modules do their work after Dynamo's, which sees any other patched function as it traces.
_COMPILER_MODULES = re.compile(
    r"torch\.(_inductor(?!\.runtime\.compile_tasks\.)|_functorch|_decomp|_refs|_prims|_subclasses|"
    r"_higher_order_ops|_meta_registrations|fx|utils\._sympy)"
)
_TRACED_KERNEL = re.compile("aten/.*/(Auto.*|Composite.*|Functionalize|ADInplaceOrView|)")
_AUTOGRAD_MODULES = "torch._functorch"
_WRAPPERS = (
    functools.partial,
    MethodType,
    classmethod,
    staticmethod,
    property,
    functools._lru_cache_wrapper,
)

# PyTorch's own operators that the program has told Inductor to call, and not to compile.
fallbacks: set[str] = set()
# By each value's id: the value, so that the id is not used again, and its foreign part.
_verdicts: dict[int, tuple[Any, str | None]] = {}
# By a module or a class: the ids of its values when it last had no foreign one, and its classes.
_clean: dict[Any, tuple[tuple[int, ...], list[type]]] = {}


def _is_own(module: str | None) -> bool:
    return not isinstance(module, str) or module.partition(".")[0] in _OWN_PACKAGES


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, FunctionType):
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):
                yield cell.cell_contents
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, (MethodType, classmethod, staticmethod)):
        yield value.__func__
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, functools._lru_cache_wrapper):
        yield value.__wrapped__


def foreign_part(value: Any) -> str | None:
    """Returns the name of the foreign function or class that the value is or wraps, if any."""
    if not (callable(value) or type(value) in (classmethod, property)):
        return None
    if id(value) in _verdicts:
        return _verdicts[id(value)][1]
    if type(value) is FunctionType:
        # functools.wraps changes __module__. Code that exec made has neither a file nor a module.
        names = value.__globals__
        has_home = "__file__" in names or names.get("__name__") in sys.modules
        home, name = names.get("__name__") if has_home else None, value.__code__.co_name
    elif issubclass(type(value), type):
        home, name = value.__module__, value.__name__
    elif not _is_own(type(value).__module__):
        return f"{type(value).__module__}.{type(value).__name__}"
    elif issubclass(type(value), _WRAPPERS):
        home = name = None
    else:
        return None
    _verdicts[id(value)] = (value, None)  # A function's closure may hold the function itself.
    found = (
        next(filter(None, map(foreign_part, _parts(value))), None)
        if _is_own(home)
        else f"{home}.{name}"
    )
    _verdicts[id(value)] = (value, found)
    return found


def native_part(value: Any) -> str | None:
    """Returns the value's name if it is a function of a foreign extension module."""
    is_foreign = isinstance(value, BuiltinFunctionType) and not _is_own(value.__module__)
    return f"{value.__module__}.{value.__name__}" if is_foreign else None


def own_name(function: Any) -> str:
    """Tells PyTorch's functions apart, for where a program has put one in another's place."""
    return str(getattr(function, "__name__", ""))


def _caller_name(module: Any) -> str | None:
    """Names the module from which a wrapped function of `module` was reached."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals is vars(module):
        frame = frame.f_back
    return frame.f_globals.get("__name__")


def fallback_wrap(module: Any) -> None:
    original = module.fallback_handler

    @functools.wraps(original)
    def fallback_handler(kernel: Any, *more: Any, **keywords: Any) -> Any:
        if not _is_own(_caller_name(module)) and not operator_name(kernel):
            fallbacks.add(str(kernel))
        return original(kernel, *more, **keywords)

    module.fallback_handler = fallback_handler


def lowering_wrap(module: Any) -> None:
    """Marks each lowering that the program registers, even one made of Inductor's own helpers."""
    original = module._register_lowering

    @functools.wraps(original)
    def register_lowering(target: Any, function: Any, *more: Any, **keywords: Any) -> Any:
        lowering = original(target, function, *more, **keywords)
        caller = _caller_name(module)
        if not _is_own(caller) and not hasattr(function, "_is_fallback_handler"):
            _verdicts[id(lowering)] = (lowering, f"{caller}.{own_name(function)}")
        return lowering

    module._register_lowering = register_lowering


def operator_name(target: Any) -> str | None:
    """Returns the name of an operator that is not PyTorch's own, and None for anything else."""
    if isinstance(target, torch._ops.OpOverload):
        target = target.overloadpacket
    if not isinstance(target, torch._ops.OpOverloadPacket):
        return None
    name = str(target._qualified_op_name)
    return None if _OWN_NAMESPACES.fullmatch(name.partition("::")[0]) else name


def table_check(table: Mapping[Any, Any], what: str, operators: Collection[str] = ()) -> None:
    """Checks a table of functions by operator. `operators` are the graph's foreign operators.

    An entry for one of PyTorch's own operators concerns every graph, because passes and other
    entries bring in operators that the graph does not name.
    """
    for target, function in list(table.items()):
        part = foreign_part(function)
        if part and operator_name(target) in (None, *operators):
            raise Bypass("function", f"the {what} of {target} is {part}, which PyTorch's key omits")


@functools.cache
def _imports(module: str, package: str) -> bool:
    path = getattr(sys.modules[module], "__file__", None)
    source = Path(path).read_text("utf-8") if path else ""
    return bool(re.search(rf"^\s*(from|import) {re.escape(package)}\b", source, re.MULTILINE))


def _is_imported(module: str, name: str, value: Any, package: str) -> bool:
    """Returns True if PyTorch itself took the value from the package, perhaps by another module."""
    return _imports(module, package) or any(
        other.startswith("torch.") and vars(each).get(name) is value and _imports(other, package)
        for other, each in list(sys.modules.items())
    )


def _owner_check(owner: Any, module: str) -> None:
    """Checks a module or a class, and the classes that it defines."""
    values = dict(vars(owner))
    ids = tuple(map(id, values.values()))
    if _clean.get(owner, (None,))[0] != ids:
        classes = []
        for name, value in values.items():
            part = foreign_part(value)
            if part and not _is_imported(module, name, value, part.partition(".")[0]):
                place = f"{owner.__name__}.{name}"
                raise Bypass("function", f"the program has replaced {place} with {part}")
            if issubclass(type(value), type) and value.__module__ == module == owner.__name__:
                classes.append(value)
        _clean[owner] = (ids, classes)
    for each in _clean[owner][1]:
        _owner_check(each, module)


def _passes_find(module: Any) -> Iterator[Any]:
    kind = sys.modules["torch._inductor.pattern_matcher"].PatternMatcherPass
    for value in list(vars(module).values()):
        group = value.values() if type(value) is dict else value if type(value) is list else [value]
        yield from (each for each in group if issubclass(type(each), kind))


def _patterns_check(module: Any, operators: Collection[str]) -> None:
    for each in _passes_find(module):
        for (_, target), entries in list(each.patterns.items()):
            for entry in entries:
                if any(map(foreign_part, vars(entry).values())):
                    for part in vars(entry).values():
                        table_check({target: part}, "pattern", operators)


def _attribute(module: str, name: str) -> Any:
    """A module that has not been imported holds nothing of the program's."""
    return getattr(sys.modules.get(module), name, {})


def inductor_check(operators: Collection[str], with_autograd: bool) -> None:
    """Raises Bypass if foreign code may take part in compiling a graph with these operators."""
    for name, module in list(sys.modules.items()):
        if _COMPILER_MODULES.match(name) and (
            with_autograd or not name.startswith(_AUTOGRAD_MODULES)
        ):
            _owner_check(module, name)
            if name.startswith("torch._inductor.fx_passes."):
                _patterns_check(module, operators)

    lowerings = _attribute("torch._inductor.lowering", "lowerings")
    table_check(lowerings, "lowering", operators)
    for target, lowering in list(lowerings.items()) if operators else ():
        if operator_name(target) in operators and not hasattr(lowering, "_is_fallback_handler"):
            raise Bypass("function", f"the program has registered a lowering of {target}")
    table_check(
        _attribute("torch._inductor.lowering", "_maybe_layout_constraints"), "layout", operators
    )
    table_check(_attribute("torch._inductor.decomposition", "decompositions"), "decomposition")
    for table in _attribute("torch._decomp", "global_decomposition_table").values():
        table_check(table, "decomposition")

    for device, backend in _attribute("torch._inductor.codegen.common", "device_codegens").items():
        for part in vars(backend).values() if device in ("cpu", "cuda") else ():
            table_check({device: part}, "code generator")
    if "torch._inductor.choices" in sys.modules:
        choices = sys.modules["torch._inductor.virtualized"].V.choices
        if not _uuid(choices):
            table_check({"Inductor": type(choices)}, "heuristics")


def _uuid(value: Any) -> Any:
    return value.uuid() if hasattr(value, "uuid") and not isinstance(value, type) else None


def passes_read(config: Any, with_autograd: bool) -> Iterator[str]:
    """Yields the uuid of each foreign pass in a config. Raises Bypass for a pass that has none."""
    for name in config._config:
        if name.startswith("pre_grad") and not with_autograd:
            continue
        value = getattr(config, name)
        for each in value if isinstance(value, (list, tuple)) else [value]:
            if not (part := foreign_part(each)):
                continue
            if not (uuid := _uuid(each)):
                raise Bypass("function", f"the setting {name} is {part}, which has no uuid()")
            yield f"{name}={uuid!r}"


def operators_check(methods: Iterable[str]) -> list[tuple[str, str]]:
    """Raises Bypass if one of PyTorch's operators runs foreign code while AOTAutograd traces it.

    Returns the operators that stand under another name than their own.
    """
    names = {*vars(torch._C.TensorBase), *dir(torch._C._VariableFunctions), *methods}
    wholes = (torch.nn.functional, torch.functional, torch.linalg, torch.special, torch.fft)
    aliases = []
    for owner in (torch, torch.Tensor, torch._VF, torch._C._nn, *wholes):
        is_whole = owner not in (torch, torch.Tensor)
        for name, value in list(vars(owner).items()):
            if not (is_whole or name in names):
                continue
            if part := foreign_part(value):
                raise Bypass("function", f"the program has replaced {name} with {part}")
            if callable(value) and own_name(value) != name:
                aliases.append((name, own_name(value)))

    for packet in list(vars(torch.ops.aten).values()):
        for overload in list(vars(packet).values()) if callable(packet) else ():
            for kernel in getattr(overload, "__dict__", {}).get("py_kernels", {}).values():
                if foreign_part(kernel):
                    table_check({overload: kernel}, "kernel")

    # PyTorch itself registers no such kernel from Python. A device's kernel runs after the compile.
    for name in filter(_TRACED_KERNEL.fullmatch, list(torch.library._impls)):
        raise Bypass("function", f"the program has registered the kernel {name}")
    return sorted(aliases)
