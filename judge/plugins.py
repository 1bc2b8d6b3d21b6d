"""Registries of the things that can be plugged in. The built-in ones register in the same way."""

import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any, Generic, TypeVar

from judge.core.errors import InputError, PluginError
from judge.core.secrets import key_values, mask_keys

ENTRY_POINT_GROUP = "judge.plugins"

T = TypeVar("T")
V = TypeVar("V")

_used: ContextVar[set[str] | None] = ContextVar("plugins_used", default=None)
_key_variables: set[str] = set()
_registries: list["Registry[Any]"] = []


@dataclass(frozen=True)
class Plugin(Generic[T]):
    """One registered check, reader, source or provider."""

    kind: str
    name: str
    module: str
    """The module that defines it."""
    value: T
    version: str = ""
    """A version that changes when a third party's code does. It is empty for a built-in plug-in."""

    @property
    def is_built_in(self) -> bool:
        return self.module.partition(".")[0] == "judge"

    @contextmanager
    def guarded(self, *expected: type[Exception]) -> Iterator[None]:
        """Turn whatever a third party's code raises into a `PluginError` that names the plug-in.

        `expected` are the exceptions that a plug-in of this kind may raise on purpose. They keep
        their type. API keys are masked in both cases.
        """
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.is_built_in:
                raise
            cause = _if_free_of_keys(error)
            for kind in expected:
                if isinstance(error, kind):
                    if cause:
                        raise
                    raise kind(_masked(str(error))) from None
            raise PluginError(f"The plug-in {self} failed: {_describe(error)}") from cause

    def masked(self, said: V) -> V:
        """Mask API keys in a third-party plug-in's output: text, or a structure that holds text."""
        return said if self.is_built_in else _masked(said)

    def mark_used(self) -> None:
        """Record that the current run used this plug-in, so that the results name it."""
        if not self.is_built_in and (used := _used.get()) is not None:
            used.add(str(self))

    def __str__(self) -> str:
        return f"{self.kind} {self.name} ({self.module})"


class Registry(Generic[T]):
    """The plug-ins of one kind, by name.

    `built_in` maps each of our own names to the module that registers it. That module is
    imported only when the name is looked up, so a run imports only what it uses.
    """

    def __init__(self, kind: str, built_in: Mapping[str, str]) -> None:
        self._kind, self._built_in = kind, built_in
        self._plugins: dict[str, Plugin[T]] = {}
        _registries.append(self)

    def add(
        self, name: str, value: T, defined_by: Callable[..., object], version: str | None = None
    ) -> None:
        """Register `value`. A module may replace its own plug-in, as a notebook's cell does.

        If `version` is None, a third-party plug-in gets a hash of the code of `defined_by`.
        """
        module = getattr(defined_by, "__module__", None) or "unknown"
        plugin = Plugin(self._kind, name, module, value)
        if name in self._built_in and not plugin.is_built_in:
            raise PluginError(f"The plug-in {plugin} has a built-in's name. Choose another.")
        if name in self._plugins and self._plugins[name].module != module:
            raise PluginError(
                f"The plug-ins {self._plugins[name]} and {plugin} share a name. Remove one."
            )
        if not plugin.is_built_in:
            version = version_of(defined_by) if version is None else version
            plugin = replace(plugin, version=version)
        self._plugins[name] = plugin

    def get(self, name: str) -> Plugin[T] | None:
        """Return the plug-in of that name, or None if there is none."""
        if name in self._built_in:
            import_module(self._built_in[name])
        else:
            load_installed()
        return self._plugins.get(name)

    def names(self) -> list[str]:
        """List the built-in names in their order, and then the others in alphabetical order."""
        load_installed()
        return [*self._built_in, *sorted(self._plugins.keys() - self._built_in.keys())]

    def __iter__(self) -> Iterator[Plugin[T]]:
        """Yield third parties' plug-ins first, so that they can claim input before ours do."""
        for name in sorted(self.names(), key=self._built_in.__contains__):
            if plugin := self.get(name):
                yield plugin


@cache
def load_installed() -> None:
    """Import the modules that installed packages declare under `judge.plugins`."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plug-in {entry.name} ({entry.value}) can't be imported: {_describe(error)}. "
                "Mend or uninstall its package."
            ) from _if_free_of_keys(error)


def version_of(function: object) -> str:
    """Return a hash of the code behind a third party's function, as it is being registered."""
    from judge.plugin_versions import code_hash

    return code_hash(function, ENTRY_POINT_GROUP)


def plugin_versions(among: Collection[str] | None = None) -> dict[str, str]:
    """Map `kind name` to the version of each third-party plug-in, or only of those in `among`.

    Providers are left out, since a provider's version is part of the judge's name.
    """
    if among is None:
        load_installed()
    plugins = (plugin for registry in _registries for plugin in registry._plugins.values())
    chosen = (plugin for plugin in plugins if among is None or str(plugin) in among)
    found = {f"{p.kind} {p.name}": p.version for p in chosen if p.version and p.kind != "provider"}
    return dict(sorted(found.items()))


@contextmanager
def recording_use() -> Iterator[set[str]]:
    """Collect the names of the third parties' plug-ins that are used inside this block."""
    used: set[str] = set()
    token = _used.set(used)
    try:
        yield used
    finally:
        _used.reset(token)


def note_key_variables(names: Iterable[str | None]) -> None:
    """Register environment variables whose values must be masked in plug-ins' output.

    They are masked even if their names do not suggest an API key.
    """
    _key_variables.update(filter(None, names))


def _masked(said: V) -> V:
    keys = key_values(tuple(_key_variables))

    def visit(value: Any) -> Any:
        if isinstance(value, str):
            text = mask_keys(value, keys)
            return value if text == value else text  # an enum's member must stay one
        if type(value) in (list, tuple):
            return type(value)(map(visit, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(map(visit, value))
        if is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in fields(value) if field.init)
            return replace(value, **{name: visit(getattr(value, name)) for name in names})
        return value

    masked: V = visit(said) if keys else said
    return masked


def _if_free_of_keys(error: BaseException) -> BaseException | None:
    """Return the error to chain as a cause, or None if its traceback would show an API key."""
    shown = "".join(traceback.format_exception(error))
    return error if _masked(shown) == shown else None


def _describe(error: BaseException) -> str:
    return _masked(f"{type(error).__name__}: {error}").removesuffix(": ").removesuffix(".")
