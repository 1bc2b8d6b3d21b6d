"""Read commits and trees from a repository.

Only its objects, its refs and the log of HEAD are opened. The agent could have written its config,
attributes, hooks, index, grafts and replace refs, so nothing reads them.
"""

import errno
import hashlib
import heapq
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dulwich.object_format import SHA1, SHA256
from dulwich.object_store import DiskObjectStore
from dulwich.objects import S_ISGITLINK, Commit, ObjectID, parse_tree
from dulwich.refs import DiskRefsContainer, Ref

from judge.core.errors import InputError
from judge.core.submission import Entry
from judge.core.text import file_name

_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_REF_PLACES = ("{}", "refs/{}", "refs/tags/{}", "refs/heads/{}", "refs/remotes/{}")
_REVISION = re.compile(r"([^~^]+)((?:[~^]\d{0,9})*)(?:\^\{(?:commit)?\})?")
_MOVE = re.compile(rb"(?m)^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t\n]*\t?([^:\n]*)")
_MOST_LOG_BYTES = 1_000_000


class Move(NamedTuple):
    """One line of the reflog: HEAD moved from one commit to another."""

    before: bytes
    after: bytes
    action: str

    @property
    def commits(self) -> bool:
        """Return whether this move added commits, as a commit, a merge or a rebase does.

        A repository's initial commit does not count.
        """
        verbs = ("commit", "merge", "cherry-pick", "revert", "rebase", "am")
        return self.action.startswith(verbs) and self.action != "commit (initial)"

    @property
    def rewrites(self) -> bool:
        """Return whether this move amended a commit or began a rebase."""
        return self.action.endswith(("(amend)", "(start)"))


class BrokenRepositoryError(InputError):
    """A submission's git repository is damaged, or in a format that can't be read."""

    def __init__(self, checkout: Path, cause: str) -> None:
        super().__init__(
            f"{checkout}: its git repository can't be read ({cause}). Restore it, or give --base "
            "a folder that holds the starting files, or `none`."
        )
        self.cause = cause


class Repository:
    """A checkout's git repository, opened for reading. Damage raises `BrokenRepositoryError`."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        with self._reading():
            own = checkout / ".git"
            if not own.is_dir():  # a worktree or a submodule
                own = checkout / _first_line(own).removeprefix("gitdir: ")
            self._own, self.is_worktree = own, (own / "commondir").exists()
            self._common = own / _first_line(own / "commondir") if self.is_worktree else own
            if (self._common / "reftable").is_dir():
                raise ValueError("its refs need `git refs migrate --ref-format=files`")
            if not ((own / "HEAD").is_file() and (self._common / "objects").is_dir()):
                raise ValueError(f"{own} lacks HEAD or objects")
            self._refs = DiskRefsContainer(self._common, own)
            self.is_sparse = (own / "info/sparse-checkout").exists()
            names, head = self._refs.follow(Ref(b"HEAD"))
            self.head: bytes | None = head
            self.branch = os.fsdecode(names[-1]).removeprefix("refs/heads/") if names[1:] else None
            if self.head and not re.fullmatch(rb"[0-9a-f]{40}|[0-9a-f]{64}", self.head):
                raise ValueError("HEAD names no commit")
            self._hash = "sha256" if len(self.head or b"") == 64 else "sha1"
            self._store = DiskObjectStore(
                self._common / "objects", object_format=SHA256 if self._hash == "sha256" else SHA1
            )

    def close(self) -> None:
        """Close the repository's pack files."""
        self._store.close()

    def resolve(self, revision: str) -> bytes | None:
        """Return the commit named by a branch, tag or hash, with any `~N` or `^N`, or else None."""
        parts = _REVISION.fullmatch(revision)
        if not parts or "" in parts[1].split("/"):
            return None
        commit = self._named("HEAD" if parts[1] == "@" else parts[1])
        for step, digits in re.findall(r"([~^])(\d*)", parts[2]):
            count = int(digits or 1)
            times, which = (count, 0) if step == "~" else (min(count, 1), count - 1)
            for _ in range(times):
                parents = self.parents(commit) if commit else []
                if which >= len(parents):
                    return None
                commit = parents[which]
        return commit

    def is_branch(self, name: str) -> bool:
        """Return whether `name` is a local or remote branch."""
        names = (name, f"refs/heads/{name}", f"refs/remotes/{name}")
        full = (ref for ref in names if ref.startswith(("refs/heads/", "refs/remotes/")))
        return not re.search("[~^]", name) and any(map(self.resolve, full))

    def branches(self) -> dict[str, bytes]:
        """Return the last commit of each local branch, by name."""
        with self._reading():
            tips = self._refs.as_dict(Ref(b"refs/heads"))
        return {file_name(os.fsdecode(name)): tip for name, tip in sorted(tips.items())}

    @cached_property
    def moves(self) -> list[Move]:
        """Return the reflog of HEAD, oldest first.

        Git may keep no reflog, so a missing move proves nothing.
        """
        path = self._own / "logs/HEAD"
        if not path.is_file():
            return []
        with self._reading(), path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _MOST_LOG_BYTES))
            return [Move(a, b, os.fsdecode(action)) for a, b, action in _MOVE.findall(file.read())]

    def has(self, name: bytes) -> bool:
        """Return whether the repository holds the object with this hash."""
        with self._reading():
            return ObjectID(name) in self._store

    def leads_to(self, earlier: bytes, later: bytes | None) -> bool:
        """Return whether `earlier` is in the history of `later`."""
        return later is not None and self.newest_shared([earlier], self, [later]) == earlier

    def newest_shared(
        self, our_tips: list[bytes], theirs: "Repository", their_tips: list[bytes]
    ) -> bytes | None:
        """Return the newest commit reachable from both `our_tips` and `their_tips`, or None.

        History older than that commit is not read.
        """
        repositories, seen = (self, theirs), (set(our_tips), set(their_tips))

        def queued(side: int, name: bytes) -> tuple[int, int, bytes]:
            return -repositories[side].commit(name).commit_time, side, name

        queue = sorted(queued(side, name) for side in (0, 1) for name in seen[side])
        times: dict[bytes, int] = {}
        parents: set[bytes] = set()
        # Commits of the same second come in any order, so all of those are looked at.
        while queue and (not times or -queue[0][0] >= max(times.values())):
            negated_time, side, name = heapq.heappop(queue)
            found = repositories[side].parents(name)
            if name in seen[1 - side]:
                times[name] = -negated_time
                parents.update(found)
            for parent in set(found) - seen[side]:
                seen[side].add(parent)
                heapq.heappush(queue, queued(side, parent))
        return max(sorted(times.keys() - parents), key=lambda name: times[name], default=None)

    def commit(self, name: bytes) -> Commit:
        """Read the commit with this hash."""
        with self._reading():
            commit = Commit.from_string(self.data(name, b"commit"))
            if commit.commit_time is None or not commit.tree:
                raise ValueError("a commit is damaged")
            return commit

    def parents(self, name: bytes) -> list[bytes]:
        """Return a commit's parents. The oldest commit of a shallow clone has none."""
        return [] if name in self.shallow else list(self.commit(name).parents)

    def tree(self, name: bytes) -> list[tuple[bytes, int, bytes]]:
        """Return the name, mode and hash of each entry in a tree."""
        with self._reading():
            return list(parse_tree(self.data(name, b"tree"), len(name) // 2))

    def data(self, name: bytes, kind: bytes) -> bytes:
        """Read an object, and verify it against its hash."""
        with self._reading():
            _, data = self._store.get_raw(ObjectID(name))
            if self.hash_of(data, kind) != name:
                raise ValueError(f"the object {name.decode()[:10]} is damaged")
            return data

    def hash_of(self, data: bytes, kind: bytes = b"blob") -> bytes:
        """Return the hash that git gives an object with this content."""
        hashed = hashlib.new(self._hash, b"%s %d\0" % (kind, len(data)))
        hashed.update(data)
        return hashed.hexdigest().encode()

    @cached_property
    def shallow(self) -> set[bytes]:
        """Return the commits at which a shallow clone's history ends."""
        with self._reading():
            path = self._common / "shallow"
            return set(path.read_bytes().split()) if path.is_file() else set()

    def _named(self, name: str) -> bytes | None:
        """Return the commit for a ref or an abbreviated hash, searching in git's own order."""
        with self._reading():
            places: tuple[str, ...] = (*_REF_PLACES, "refs/remotes/{}/HEAD")
            if not re.fullmatch(r"refs/.+|[A-Z_]*HEAD", name):
                places = places[1:]
            if re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", name):
                places = ()  # as in git, no branch can pose as a whole hash
            for place in places:
                if target := self._refs.follow(Ref(os.fsencode(place.format(name))))[1]:
                    return self._peeled(target)
            if not re.fullmatch(r"[0-9a-fA-F]{4,64}", name):
                return None
            objects = self._store.iter_prefix(name.lower().encode())
            commits = {commit for found in objects if (commit := self._peeled(found))}
            return commits.pop() if len(commits) == 1 else None

    def _peeled(self, name: bytes) -> bytes | None:
        """Follow tags to their commit. Return None if the object is not a commit."""
        while (kind := _KINDS[self._store.get_raw(ObjectID(name))[0]]) == b"tag":
            name = self.data(name, b"tag").split(maxsplit=2)[1]
        return name if kind == b"commit" else None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn any failure inside the block into `BrokenRepositoryError`."""
        try:
            yield
        except BrokenRepositoryError:
            raise
        except KeyError:
            raise BrokenRepositoryError(self.checkout, "an object is missing") from None
        except Exception as error:  # damage shows as whatever zlib, struct or dulwich raises
            raise BrokenRepositoryError(self.checkout, str(error) or "it is damaged") from None


class GitTree:
    """A commit's files as a workspace. The repository stays open from first use until `close`."""

    def __init__(self, checkout: Path, commit: bytes) -> None:
        self._checkout, self._commit = checkout, commit
        self._open: dict[Path, Repository] = {}

    def __copy__(self) -> "GitTree":
        return GitTree(self._checkout, self._commit)

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List a folder of the commit, or of a submodule that is checked out."""
        prefix = folder.path + "/" if folder else ""
        checkout, name, submodule = folder.source if folder else (self._checkout, b"", None)
        if folder is None:
            name = self._repository(checkout).commit(self._commit).tree
        elif submodule:
            checkout = self._checkout / folder.path
            try:
                name = self._repository(checkout).commit(name).tree
            except BrokenRepositoryError:
                raise OSError(errno.ENOENT, "a submodule whose commit is not here") from None
        return [
            Entry(
                path=prefix + file_name(os.fsdecode(own_name)),
                kind="link" if stat.S_ISLNK(mode) else "file" if stat.S_ISREG(mode) else "folder",
                executable=bool(mode & stat.S_IXUSR),
                source=(checkout, target, S_ISGITLINK(mode)),
            )
            for own_name, mode, target in self._repository(checkout).tree(name)
        ]

    def read(self, file: Entry) -> bytes:
        """Read a file's bytes from the repository."""
        return self._repository(file.source[0]).data(file.source[1], b"blob")

    def holds(self, file: Entry, data: bytes) -> bool:
        """Return whether the file's content is `data`, by comparing hashes alone."""
        return bool(self._repository(file.source[0]).hash_of(data) == file.source[1])

    def close(self) -> None:
        """Close every repository that was opened."""
        while self._open:
            self._open.popitem()[1].close()

    def _repository(self, checkout: Path) -> Repository:
        if checkout not in self._open:
            self._open[checkout] = Repository(checkout)
        return self._open[checkout]


def _first_line(path: Path) -> str:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    with path.open("rb") as file:
        return os.fsdecode(file.readline(4_096).strip())
