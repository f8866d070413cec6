"""Hashes of the code and the files that a class's results depend on."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from emotion.storage.files import digest, file_digest

FRAMEWORKS = ("builtins", "abc", "torch", "pytorch_lightning", "lightning_fabric")
BOOKKEEPING = ("__firstlineno__", "__slotnames__", "__annotations__")  # Python changes these by itself


def code_digest(provider: Any) -> str:
    """Hash all the code of a class, whether that lies in files or in a notebook's cells."""
    in_cells = [base for base in provider.__mro__ if _is_in_a_cell(base)]
    return digest(_files_digest(provider), list(_outline(in_cells, set()))) if in_cells else _files_digest(provider)


def _is_in_a_cell(value: Any) -> bool:
    name = getattr(value, "__module__", None) or ""
    return _package(name) not in FRAMEWORKS and not getattr(sys.modules.get(name), "__file__", None)


def _outline(value: Any, seen: set[int]) -> Iterator[str]:
    """Describe what has no source file by its bytecode and constants, and by whatever those name."""
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
        return
    if id(value) in seen:
        return
    parts: list[Any] = []
    if isinstance(value, Mapping):
        parts = [part for pair in value.items() for part in pair]
    elif isinstance(value, list | tuple):
        parts = list(value)
    elif isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    elif isinstance(value, classmethod | staticmethod | property):
        parts = [value.fget if isinstance(value, property) else value.__func__]
    elif isinstance(value, CodeType):
        parts = [value.co_code, *value.co_consts, *value.co_names]
    elif inspect.isfunction(value) and _is_in_a_cell(value):
        value = inspect.unwrap(value)
        named = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *named, *enclosed]
        seen.add(id(value))
    elif inspect.isclass(value) and _is_in_a_cell(value):
        members = [part for pair in vars(value).items() if pair[0] not in BOOKKEEPING for part in pair]
        parts = [*value.__bases__, *members]
        seen.add(id(value))
    else:
        yield getattr(value, "__qualname__", type(value).__qualname__)
    for part in parts:
        yield from _outline(part, seen)


def _names_in(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return [*code.co_names, *inner]


@cache
def _files_digest(provider: Any) -> str:
    """Hash the modules of a class and its bases, and the modules beside those that they use."""
    names = {base.__module__ for base in provider.__mro__ if not _is_in_a_cell(base)}
    modules = {sys.modules[name] for name in names if _package(name) not in FRAMEWORKS}
    unread = list(modules)
    while unread:
        found = set(_own_imports(unread.pop())) - modules
        modules |= found
        unread += found
    return digest(sorted(map(_code, modules)))


def named_files(options: Mapping[str, Any]) -> dict[str, str]:
    """Hash the file that an option names, such as starting weights."""
    paths = {key: Path(value).expanduser() for key, value in options.items() if isinstance(value, str)}
    return {key: file_digest(path) for key, path in paths.items() if path.suffix and path.is_file()}


def _own_imports(module: ModuleType) -> Iterator[ModuleType]:
    """Yield the modules that a module takes from its own package or its author's folder."""
    for value in list(vars(module).values()):
        is_code = inspect.isclass(value) or inspect.isfunction(value)
        other = sys.modules.get(value.__module__) if is_code else value
        if isinstance(other, ModuleType) and _is_beside(other, module):
            yield other
    # A constant does not say where it is from, so the import statements are read too.
    for node in ast.walk(ast.parse(_code(module))):
        if isinstance(node, ast.ImportFrom):
            parents = (module.__package__ or "").rsplit(".", node.level - 1)[:1] if node.level else []
            other = sys.modules.get(".".join([*parents, *filter(None, [node.module])]))
            if other and _is_beside(other, module):
                yield other


def _is_beside(other: ModuleType, module: ModuleType) -> bool:
    if _package(module.__name__) == "emotion":  # the rest of it states its changes by version numbers
        return other.__package__ == module.__package__ == "emotion.models"
    if _package(other.__name__) == _package(module.__name__):
        return True
    folders = {Path(getattr(each, "__file__", None) or "").parent for each in (other, module)}
    return len(folders) == 1 and str(folders.pop()) not in (".", *sysconfig.get_paths().values())


def _code(module: ModuleType) -> str:
    """Return the module's source without its comments and layout."""
    file = getattr(module, "__file__", None) or ""
    return ast.unparse(ast.parse(Path(file).read_bytes())) if file.endswith(".py") and Path(file).is_file() else ""


def _package(module: str) -> str:
    return module.partition(".")[0]
