"""Find a submission's git repository, and the commit that the agent started from.

dulwich is imported only if there is a repository.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from judge.core.errors import InputError
from judge.core.notices import Code, Notice, not_read
from judge.core.submission import Base, Entry, SubmissionId
from judge.core.text import file_name, one_line, some_of
from judge.evidence.origin import is_agents_folder
from judge.evidence.walk import FileRules, why_not_entered

if TYPE_CHECKING:
    from judge.evidence.changes.git import Move, Repository

DEEPEST_REPOSITORY = 2

Commits = dict[SubmissionId, bytes]


class Checkout(NamedTuple):
    """A folder in a submission that has its own git repository."""

    path: Path
    root: str
    """The same folder, relative to the top of the submission."""


def find_checkouts(top: str, rules: FileRules) -> list[Checkout]:
    """Return the repositories nearest to the top of a submission. One above the top is ignored."""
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
    """Return whether a `.git` entry is a repository, even a damaged one. A worktree's is a file."""
    if git.is_dir(follow_symlinks=False):
        return any(item.name in ("objects", "refs", "index") for item in _listed(git.path))
    return not git.is_symlink()


def _listed(folder: str) -> Iterable[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as items:  # a later read reports the error
        return list(items)
    return ()


def _is_skipped(path: str, rules: FileRules) -> bool:
    return is_agents_folder(path) or bool(
        why_not_entered(Entry(path=path, kind="folder"), [], rules)
    )


def several_repositories(folder: str, found: list[Checkout]) -> str:
    """Return the error message for a submission that holds more than one repository."""
    names = some_of([checkout.root for checkout in found])
    return f"{folder} holds several repositories: {names}. Leave all but one out with `ignore:`."


def resolved(checkout: Checkout, ref: str) -> bytes:
    """Return the commit that `ref` names, or raise `InputError`."""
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
    """Raise `InputError` if a base folder's name, such as `main`, is also a git ref."""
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
    """Describe a commit by its short hash and its subject."""
    with repository_of(checkout) as repository:
        subject = (repository.commit(commit).message or b"").partition(b"\n")[0]
    return f'{short(commit)} "{one_line(subject.decode(errors="replace")[:60])}"'


def short(commit: bytes) -> str:
    """Return the first ten digits of a commit's hash."""
    return commit.decode()[:10]


def is_sparse(checkout: Checkout) -> bool:
    """Return whether this is a sparse checkout, which lacks some of its commit's files."""
    with repository_of(checkout) as repository:
        return repository.is_sparse


def repository_of(checkout: Checkout) -> "closing[Repository]":
    """Open a checkout's repository, for use in a `with` block."""
    from judge.evidence.changes.git import Repository

    return closing(Repository(checkout.path))


Checkouts = Mapping[SubmissionId, Checkout]


def shared_commit(checkouts: Checkouts, tips: Commits | None = None) -> Commits:
    """Map each checkout to the newest commit that all their histories share.

    The result is empty if there is no such commit, or only one checkout. A commit that an agent
    amended or rebased away still counts as part of its history.
    """
    if len(checkouts) < 2:
        return {}
    inherited = inherited_moves(checkouts)

    def ends(name: SubmissionId, repository: "Repository") -> list[bytes]:
        tip = tips[name] if tips else repository.head
        moves = (move for move in repository.moves if move not in inherited)
        rewritten = [m.before for m in moves if m.rewrites and repository.has(m.before)]
        return [tip, *rewritten] if tip else []

    first, *others = checkouts
    with repository_of(checkouts[first]) as ours:
        commits = ends(first, ours)
        for name in others:
            with repository_of(checkouts[name]) as theirs:
                commit = ours.newest_shared(commits, theirs, ends(name, theirs))
            if commit is None:
                return {}
            commits = [commit]
    return dict.fromkeys(checkouts, commits[0])


def likeliest_start(checkouts: Checkouts) -> Commits:
    """Guess the commit that each agent started from, when the user gave no ref.

    The first choice is a shared commit. Repositories that were created one by one share none, so
    the second is the last point at which their trees are equal. An agent may also have started a
    new history, so the third is a commit that most of them share.
    """
    commits = shared_commit(checkouts)
    if commits or len(checkouts) < 2:
        return commits
    lines = {name: _first_parents(checkout) for name, checkout in checkouts.items()}
    for step in zip(*lines.values(), strict=False):
        if len({tree for _, tree in step}) > 1:
            break
        commits = {name: commit for name, (commit, _) in zip(lines, step, strict=True)}
    firsts = {name: line[0] for name, line in lines.items() if line}
    if commits or not firsts:
        return commits
    ((usual, count),) = Counter(firsts.values()).most_common(1)
    if 2 * count <= len(checkouts):
        return {}
    return shared_commit({name: checkouts[name] for name in firsts if firsts[name] == usual})


def _first_parents(checkout: Checkout) -> list[tuple[bytes, bytes]]:
    """Return each commit and its tree along the first parents, from the oldest to HEAD."""
    line = list[tuple[bytes, bytes]]()
    with repository_of(checkout) as repository:
        commit = repository.head
        while commit:
            line.append((commit, repository.commit(commit).tree))
            commit = next(iter(repository.parents(commit)), None)
    return line[::-1]


def inherited_moves(checkouts: Checkouts) -> set["Move"]:
    """Return the reflog entries that all checkouts share, or none if there is only one checkout.

    They date from before the repository was copied, so no agent made them.
    """
    logs = []
    for checkout in checkouts.values():
        with repository_of(checkout) as repository:
            logs.append(set(repository.moves))
    return set.intersection(*logs) if len(logs) > 1 else set()


def has_in_history(checkout: Checkout, commit: bytes) -> bool:
    """Return whether `commit` is in the history of the checkout's HEAD."""
    with repository_of(checkout) as repository:
        return repository.leads_to(commit, repository.head)


def before_branch_moved_on(checkouts: Checkouts, ref: str, tip: bytes) -> Commits:
    """Return where the agents forked from the branch `ref`, which may have gained commits since.

    The result is empty if `ref` is not a branch, or if an agent went back from its tip.
    """
    forks = {}
    for name, checkout in checkouts.items():
        with repository_of(checkout) as repository:
            heads = [repository.head] if repository.head else []
            fork = repository.newest_shared([tip], repository, heads)
            went_back = fork != tip and any(tip in (m.before, m.after) for m in repository.moves)
            if fork is None or went_back or not repository.is_branch(ref):
                return {}
            forks[name] = fork
    return shared_commit(checkouts, forks) if len(forks) > 1 else forks


def refuse_if_committed_on(checkout: Checkout, ref: str, tip: bytes) -> None:
    """Raise `InputError` if the base is the current branch and has commits that origin lacks.

    With only one repository, the agent's commits can't be told apart from the setup commits.
    """
    with repository_of(checkout) as repository:
        remote = repository.resolve(f"refs/remotes/origin/{ref}")
        if remote is None or repository.branch != ref:
            return
        fork = repository.newest_shared([tip], repository, [remote])
    if fork not in (None, tip):
        raise InputError(
            f"{checkout.path}: the base {ref!r} is the branch that it is on, and has commits that "
            f"origin/{ref} lacks. If they are the agent's, give origin/{ref} as the base. If the "
            f"agent started after them, give {short(tip)}."
        )


def _may_be_the_agents(repository: "Repository", ref: str, tip: bytes) -> bool:
    """Return whether `ref` is HEAD or a branch, and the agent may have made its last commit.

    A hash, a tag or a count such as `HEAD~2` is trusted, since with it the user says exactly where
    the work began. A switch to another branch after the commit shows that the work began later.
    """
    name = re.sub(r"^(refs/)?heads/|[~^]0$", "", ref)
    is_checked_out = name in ("HEAD", "@", repository.branch)
    if not (is_checked_out or repository.is_branch(name)):
        return False
    for move in reversed(repository.moves):
        if move.commits and move.after == tip:
            return True
        if move.action == "checkout" and not is_checked_out:
            return False
    is_explained = any(move.after == tip for move in repository.moves)
    is_fetched = repository.resolve(f"refs/remotes/origin/{repository.branch}") == tip
    return is_checked_out and not (is_explained or is_fetched) and bool(repository.parents(tip))


def git_base(
    checkout: Checkout, commit: bytes, lone_ref: str | None, inherited: Collection["Move"] = ()
) -> Base:
    """Return a commit as a `Base`, with notices about work that is not checked out.

    `lone_ref` is the ref that named the commit, if no other repository confirms it.
    """
    from judge.evidence.changes.git import GitTree

    doubt, notes, notices = None, [], []
    with repository_of(checkout) as repository:
        own = [move for move in repository.moves if move not in inherited]
        if lone_ref and _may_be_the_agents(repository, lone_ref, commit):
            text = (
                f"The last commit of the base {lone_ref!r} may be the agent's work. Give the hash "
                f"of the commit that the agent started from: {short(commit)} if it made none."
            )
            notices.append(Notice(Code.BASE_IN_DOUBT, text))
        for branch in _branches_left_behind(repository, commit, own):
            notes.append(f"the branch {branch}")
            doubt = doubt or (
                f"The files on disk are unchanged, but commits were made here on the branch "
                f"{branch}. Check it out to have them judged, or else delete it."
            )
        stash = repository.resolve("refs/stash")
        if own and not repository.is_worktree and repository.leads_to(commit, stash):
            notes.append("the stash")
    notices += [
        not_read(f"the work in {place} is not checked out, and so not judged", ".git")
        for place in notes
    ]
    return Base(
        files=GitTree(checkout.path, commit),
        root=checkout.root,
        error_if_unchanged=doubt,
        notices=tuple(notices),
    )


def _branches_left_behind(repository: "Repository", base: bytes, moves: list["Move"]) -> list[str]:
    """Return the branches that got commits in this checkout but are not part of HEAD."""
    made = {move.after for move in moves if move.commits} - {base, repository.head}
    return [
        name
        for name, tip in (repository.branches() if made else {}).items()
        if tip in made
        and repository.leads_to(base, tip)
        and not repository.leads_to(tip, repository.head)
    ]
