"""Errors that users can act on. The command prints their text and no traceback."""

import difflib
from collections.abc import Collection, Iterable

from judge.core.text import some_of


class JudgeError(Exception):
    """Something went wrong that is not a bug; the message names the cause and the fix.

    >>> import judge
    >>> issubclass(judge.InputError, judge.JudgeError)
    True
    """


class InputError(JudgeError):
    """Bad usage or input, found before anything was sent.

    >>> import judge
    >>> try:
    ...     judge.load_rubric([])
    ... except judge.InputError as error:
    ...     print(error)
    the rubric: the checklist is empty. Add a criterion
    """

    @classmethod
    def listing(cls, problems: Iterable[str]) -> "InputError":
        """Make one error that lists all the problems, so that users can fix them in one go."""
        unique = list(dict.fromkeys(problems))
        if len(unique) == 1:
            return cls(unique[0])
        return cls(f"{len(unique)} problems:\n" + "\n".join(f"- {line}" for line in unique))


class PluginError(JudgeError):
    """A plug-in raised an exception or broke its interface. The message names the plug-in.

    >>> import judge
    >>> issubclass(judge.PluginError, judge.JudgeError)
    True
    """


class StorageError(JudgeError):
    """The cache or the results could not be read or written."""


def check_names(
    kind: str, wanted: Iterable[str], known: Collection[str], lack: str = "The run has no"
) -> None:
    """Raise an InputError, with a suggestion, for the first wanted name that is not known."""
    for name in wanted:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"It has: {some_of(sorted(known), 9)}."
            raise InputError(f"{lack} {kind} called {name!r}. {hint}")
