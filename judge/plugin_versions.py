"""Give a third party's plug-in a version that changes when its code does.

The version is a hash of the source, and not the package's version number. That number stays the
same while a plug-in is edited, and rises in releases that leave the plug-in unchanged, which should
not cause any model call to be paid for again.
"""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from judge.core.text import digest

_INSTALLED = ("site-packages", "dist-packages")
_NOT_DATA = (".py", ".pyc", ".pyi", ".typed")
_REGISTER = {f"register_{kind}" for kind in ("check", "reader", "log", "source", "provider")}


class _Module(NamedTuple):
    file: Path
    package: tuple[str, ...]
    """The parts of its package's name, from which its relative imports start."""

    @property
    def root(self) -> Path:
        """The folder from which its top-level package is imported."""
        return self.file.parents[min(len(self.package), len(self.file.parents) - 1)]


def code_hash(function: object, entry_point_group: str) -> str:
    """Return a hash of the code behind a function that is being registered.

    That is the module that defines it, the one that registers it, what they import from their own
    project, and the data files that were installed in their package.
    """
    function = _unwrapped(function)
    name = getattr(function, "__name__", type(function).__name__)
    defining = inspect.getmodule(function)
    namespace = getattr(function, "__globals__", vars(defining) if defining else {})
    defined, registered = _module_of(namespace), _module_of(_callers_namespace())
    modules = _with_imports(filter(None, [defined, registered]))
    sources = [module.file.read_bytes() for module in modules]
    needed = {name}.union(*map(_names_used, sources))
    parts = [_source_hash(source, needed) for source in sources]
    packages = {module.package[0] for module in modules if module.package}
    parts += _data_hashes(packages, entry_point_group)
    if not defined and (code := getattr(function, "__code__", None)):  # as in a notebook
        defaults = [getattr(function, kind) for kind in ("__defaults__", "__kwdefaults__")]
        parts.append(_compiled([code, defaults]))
    return digest(name, *sorted(parts))[:8]


def _unwrapped(function: Any) -> Any:
    function = inspect.unwrap(function)
    return _unwrapped(function.func) if isinstance(function, partial) else function


def _callers_namespace() -> Mapping[str, Any]:
    """Return the globals of the nearest caller outside judge."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "judge":
        frame = frame.f_back
    return frame.f_globals


def _module_of(namespace: Mapping[str, Any]) -> _Module | None:
    file = Path(namespace.get("__file__") or "").absolute()
    package = tuple(filter(None, (namespace.get("__package__") or "").split(".")))
    return _Module(file, package) if file.is_file() else None


def _with_imports(start: Iterable[_Module]) -> list[_Module]:
    """Return these modules, and all that they import from their own project at any depth."""
    found, waiting = dict[Path, _Module](), list(start)
    while waiting:
        module = waiting.pop()
        if module.file not in found:
            found[module.file] = module
            waiting += _imported_by(module)
    return list(found.values())


def _imported_by(module: _Module) -> Iterator[_Module]:
    root = module.root
    for level, name in _imports(module.file.read_bytes()):
        parts = (*(module.package[: len(module.package) - level + 1] if level else ()), *name)
        # What is installed beside a package is other people's, unlike what is beside a script.
        is_foreign = root.name in _INSTALLED and parts[:1] != module.package[:1]
        if is_foreign or parts[:1] == ("judge",):
            continue
        for end in range(1, len(parts) + 1):
            path = root.joinpath(*parts[:end])
            if (file := path / "__init__.py").is_file():
                yield _Module(file, parts[:end])
            elif (file := path.with_suffix(".py")).is_file():
                yield _Module(file, parts[: end - 1])


@lru_cache(maxsize=1024)
def _parsed(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # it is compiled, or is never really imported
        return None


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> list[tuple[int, list[str]]]:
    """List (number of leading dots, name parts) for each import that might name a module."""
    found = []
    for node in ast.walk(tree) if (tree := _parsed(source)) else ():
        if isinstance(node, ast.Import):
            found += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = node.module.split(".") if node.module else []
            found += [(node.level, [*above, alias.name]) for alias in node.names]
    return found


def _source_hash(source: bytes, needed: set[str]) -> str:
    """Hash a module without its comments, layout, version number and unneeded plug-ins."""
    if _parsed(source) is None:
        return digest(source.hex())
    return digest(*(text for name, text in _statements(source) if not name or name in needed))


@lru_cache(maxsize=1024)
def _names_used(source: bytes) -> set[str]:
    """Return the names by which this code may call a function."""
    nodes = list(ast.walk(tree)) if (tree := _parsed(source)) else []
    return (
        {node.id for node in nodes if isinstance(node, ast.Name)}
        | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        | {node.name for node in nodes if isinstance(node, ast.alias)}
    )


@lru_cache(maxsize=1024)
def _statements(source: bytes) -> list[tuple[str, str]]:
    """List (name, hash) for each top-level statement. The name is "" unless it is a plug-in."""
    body = tree.body if (tree := _parsed(source)) else []
    return [(_plugin_in(node), digest(_spelled(node))) for node in body if not _is_version(node)]


def _plugin_in(statement: ast.stmt) -> str:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        calls = (one.func for one in statement.decorator_list if isinstance(one, ast.Call))
        if any(ast.unparse(call).rpartition(".")[2] in _REGISTER for call in calls):
            return statement.name
    return ""


def _is_version(statement: ast.stmt) -> bool:
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return any(isinstance(one, ast.Name) and one.id == "__version__" for one in targets)


def _spelled(node: object) -> str:
    """Write out a syntax tree without empty fields, which differ between versions of Python."""
    if isinstance(node, list):
        return f"[{','.join(map(_spelled, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    filled = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
    return f"{type(node).__name__}({','.join(f'{n}={_spelled(value)}' for n, value in filled)})"


def _data_hashes(packages: set[str], entry_point_group: str) -> set[str]:
    """Return `path hash` for each data file of these packages, as the installer recorded it.

    The folders are not searched, since a plug-in may keep a log or a cache there.
    """
    return {
        f"{file} {file.hash.value}"
        for entry in (entry_points(group=entry_point_group) if packages else ())
        if entry.dist and entry.module.partition(".")[0] in packages
        for file in entry.dist.files or ()
        if file.hash and file.parts[0] in packages and file.suffix not in _NOT_DATA
    }


def _compiled(value: object) -> str:
    """Write out a function's code and constants, without line numbers or addresses."""
    if isinstance(value, CodeType):
        return _compiled([value.co_code, value.co_names, value.co_consts])
    if isinstance(value, dict):
        return _compiled(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_compiled, value))}]"
    if isinstance(value, set | frozenset):
        return _compiled(sorted(map(_compiled, value)))
    return ascii(value) if isinstance(value, str | bytes | int | float) else type(value).__name__
