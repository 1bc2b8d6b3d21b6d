"""Find a submission's repository, and a commit in it. dulwich is imported only if there is one."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from judge.core.errors import InputError
from judge.core.submission import SubmissionId
from judge.core.text import file_name, one_line, some_of
from judge.core.workspace import Entry
from judge.loading.files import FileRules, why_not_entered

if TYPE_CHECKING:
    from judge.loading.changes.git import Repository

DEEPEST_REPOSITORY = 2

Commits = dict[SubmissionId, bytes]


class Checkout(NamedTuple):
    path: Path
    root: str
    """The same folder, from the top of its submission."""


def find_checkouts(top: str, rules: FileRules) -> list[Checkout]:
    """The repositories nearest to the top of a submission. One above it is none of its own."""
    level = [] if os.path.islink(top) else [(top, "")]
    for _ in range(DEEPEST_REPOSITORY + 1):
        found, below = [], []
        for folder, root in level:
            for item in _listed(folder):
                path = f"{root}/{file_name(item.name)}".lstrip("/")
                if item.name == ".git" and _is_repository(item):
                    found.append(Checkout(Path(folder), root))
                elif item.is_dir(follow_symlinks=False) and not _is_skipped(path, rules):
                    below.append((item.path, path))
        if found or not below:
            return sorted(found)
        level = below
    return []


def _is_repository(git: os.DirEntry[str]) -> bool:
    """Sound or not. A worktree's is a file."""
    if git.is_dir(follow_symlinks=False):
        return any(item.name in ("objects", "refs", "index") for item in _listed(git.path))
    return not git.is_symlink()


def _listed(folder: str) -> Iterable[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as items:  # reading it later gives the cause
        return list(items)
    return ()


def _is_skipped(path: str, rules: FileRules) -> bool:
    return why_not_entered(Entry(path=path, kind="folder"), [], rules) is not None


def several_repositories(folder: str, found: list[Checkout]) -> str:
    names = some_of([checkout.root for checkout in found])
    return f"{folder} holds several repositories: {names}. Leave all but one out with `ignore:`."


def resolved(checkout: Checkout, ref: str) -> bytes:
    with repository_of(checkout) as repository:
        if commit := repository.resolve(ref):
            repository.tree(repository.commit(commit).tree)  # so that damage is found now
            return commit
        hint = "Give"
        if repository.shallow:
            hint = "It is a shallow clone, so fetch more of its history, or give"
    raise InputError(
        f"{checkout.path}: the base {ref!r} is no commit of this repository, and no folder. "
        f"{hint} a branch, a tag or a hash that it has."
    )


def refuse_if_also_a_ref(name: str, submission: str, rules: FileRules) -> None:
    """A folder called `main` in the working folder must not pass for the branch."""
    if name.startswith((".", "/", "~")) or name.endswith("/"):
        return
    for checkout in find_checkouts(submission, rules):
        try:
            resolved(checkout, name)
        except InputError:
            continue
        raise InputError(
            f"The base {name!r} is both a folder and a ref of {checkout.path}. "
            f"Write ./{name} for the folder, or {name}~0 for the ref."
        )


def described(checkout: Checkout, commit: bytes) -> str:
    with repository_of(checkout) as repository:
        subject = (repository.commit(commit).message or b"").partition(b"\n")[0]
    return f'{short(commit)} "{one_line(subject.decode(errors="replace")[:60])}"'


def short(commit: bytes) -> str:
    return commit.decode()[:10]


def is_sparse(checkout: Checkout) -> bool:
    with repository_of(checkout) as repository:
        return repository.is_sparse


def repository_of(checkout: Checkout) -> "closing[Repository]":
    from judge.loading.changes.git import Repository

    return closing(Repository(checkout.path))
