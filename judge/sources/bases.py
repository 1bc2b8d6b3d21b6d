"""Find each submission's base: the files that its agent started from."""

import os
from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path

from judge.config import BASE_INPUTS, BASE_NONE
from judge.core.errors import InputError
from judge.core.notices import how_judged
from judge.core.rubric import Rubric
from judge.core.submission import Base, Submission, SubmissionId
from judge.core.text import some_of
from judge.evidence.changes import starting_commit
from judge.evidence.changes.starting_commit import (
    Checkout,
    Commits,
    described,
    find_checkouts,
    is_sparse,
    refuse_if_also_a_ref,
    resolved,
    several_repositories,
    short,
)
from judge.evidence.walk import FileRules
from judge.evidence.workspaces import FolderWorkspace, MemoryWorkspace
from judge.sources.source_reader import ReadOptions

Setting = str | Path | None


def folder_or_ref(setting: Setting) -> Setting:
    """Return the `base` setting as a Path if it names a folder, and else as it is.

    A `str` that comes back is therefore a git ref, "inputs" or "none".
    """
    if setting is None or setting in (BASE_INPUTS, BASE_NONE):
        return setting
    folder = os.path.expanduser(setting)
    if os.path.isdir(folder):
        return Path(folder)
    if isinstance(setting, Path) or os.path.isfile(folder) or setting.startswith((".", "/", "~")):
        raise InputError(
            f"The base {setting} is no folder. Give the folder that holds the starting files, "
            "or a git ref."
        )
    return setting


def base_outside_git(setting: Setting, rubric: Rubric) -> Base | None:
    """Return the base if the setting is a folder or "inputs", and else None."""
    if isinstance(setting, Path):
        return Base(files=FolderWorkspace(setting))
    if setting != BASE_INPUTS or not rubric.inputs:
        return None
    if rubric.inputs_folder:
        return Base(
            files=FolderWorkspace(rubric.inputs_folder), only_for_copies=True, is_inputs=True
        )
    texts = {file.path.removeprefix("inputs/"): file.text for file in rubric.inputs}
    return Base(files=MemoryWorkspace(texts), only_for_copies=True, is_inputs=True)


class Bases:
    """Finds the base of every submission in a run, and tells the user what it chose."""

    def __init__(
        self,
        folders: Mapping[SubmissionId, str],
        has_inputs: Mapping[str, bool],
        options: ReadOptions,
    ) -> None:
        """`folders` maps submissions to their paths, and `has_inputs` is keyed by scenario."""
        typed, rules, listener = options.settings.base, options.rules, options.listener
        setting = folder_or_ref(typed)
        self._setting, self._rules, self._listener = setting, rules, listener
        self._own: dict[SubmissionId, Base] = {}
        self._shared: dict[str, Base] = {}
        if isinstance(setting, Path):
            for folder in folders.values() if isinstance(typed, str) else ():
                refuse_if_also_a_ref(str(typed), folder, rules)
            listener.note(f"Base: the folder {setting}")
        elif setting == BASE_INPUTS:
            self._check_inputs(has_inputs)
        elif setting != BASE_NONE:
            self._find_commits(folders)

    def add_to(self, submission: Submission) -> Submission:
        """Return the submission with its base, if it has one."""
        base = self._base(submission)
        return replace(submission, base=base) if base else submission

    def _base(self, submission: Submission) -> Base | None:
        name = submission.id
        base = self._own.get(name) or self._shared.get(name.scenario)
        if base is None:
            return base_outside_git(self._setting, submission.rubric)
        files = copy(base.files)  # each reader opens and closes a repository of its own
        if name in self._own:
            return replace(base, files=files)
        # A patch, or a copy without its .git, shares the base of the scenario's other submissions.
        return Base(files=files, only_for_copies=True)

    def _check_inputs(self, scenarios: Mapping[str, bool]) -> None:
        if not any(scenarios.values()):
            raise InputError(
                "--base inputs: no scenario has inputs. Put the starting files in inputs/ beside "
                "its rubric, or give a folder's path, as in --base ./inputs"
            )
        self._listener.note("Base: each scenario's inputs")
        if lacking := sorted(name for name, has_inputs in scenarios.items() if not has_inputs):
            self._listener.warn(f"No inputs, and so no base: {some_of(lacking)}")

    def _find_commits(self, folders: Mapping[SubmissionId, str]) -> None:
        """Choose a starting commit for each submission that holds a git repository."""
        ref = None if self._setting is None else str(self._setting)
        scenarios: dict[str, dict[SubmissionId, Checkout]] = defaultdict(dict)
        problems, baseless = list[str](), list[str]()
        for name, folder in folders.items():
            found = find_checkouts(folder, self._rules)
            if len(found) == 1:
                scenarios[name.scenario][name] = found[0]
            elif found and ref:
                problems.append(several_repositories(folder, found))
            elif found:
                self._listener.warn(
                    f"{several_repositories(str(name), found)} Until then, old code in them may "
                    "count as its work."
                )
        if ref and not (scenarios or problems):
            raise InputError(
                f"--base {ref}: there is no such folder, and no submission holds a git repository "
                "in which it could be a ref. Give the folder that holds the starting files."
            )
        chosen: dict[str, list[str]] = defaultdict(list)
        for scenario, checkouts in scenarios.items():
            if ref:
                commits = self._by_ref(ref, checkouts, problems)
            else:
                commits = starting_commit.likeliest_start(checkouts)
            if problems or not commits:
                baseless += map(str, checkouts)
                continue
            is_confirmed = len(checkouts) > 1 and len(set(commits.values())) == 1
            self._use_commits(commits, checkouts, None if is_confirmed else ref)
            if not ref or len(set(commits.values())) == 1:
                name = next(iter(commits))
                self._shared[scenario] = self._own[name]
                chosen[described(checkouts[name], commits[name])].append(scenario)
        if problems:
            raise InputError.listing(problems)
        self._announce(chosen, baseless, {name.scenario for name in folders} - scenarios.keys())

    def _use_commits(
        self, commits: Commits, checkouts: starting_commit.Checkouts, lone_ref: str | None
    ) -> None:
        """Make each checkout's commit its base. Warn of one that is sparse or shares no commit."""
        inherited = starting_commit.inherited_moves(checkouts)
        for name, checkout in checkouts.items():
            if name not in commits:
                self._listener.warn(
                    f"{name} shares no commit with the other repositories. Its files are "
                    "compared with their base."
                )
                continue
            self._own[name] = starting_commit.git_base(checkout, commits[name], lone_ref, inherited)
            if is_sparse(checkout):
                self._listener.warn(
                    f"{name} may be a sparse checkout. Files that it lacks count as deleted."
                )

    def _by_ref(
        self, ref: str, checkouts: starting_commit.Checkouts, problems: list[str]
    ) -> Commits:
        """Return the commit that --base REF means in each checkout. Append errors to `problems`."""
        commits = {}
        for name, checkout in checkouts.items():
            try:
                commits[name] = resolved(checkout, ref)
                if len(checkouts) == 1:
                    starting_commit.refuse_if_committed_on(checkout, ref, commits[name])
            except InputError as error:
                problems.append(str(error))
        if problems:
            return commits
        if len(set(commits.values())) > 1:
            return self._where_they_differ(ref, checkouts, commits)
        tip = next(iter(commits.values()))
        apart = [str(n) for n in checkouts if not starting_commit.has_in_history(checkouts[n], tip)]
        if not apart:
            return commits
        lacking = f"--base {ref} is not in the history of {some_of(apart)}."
        if forks := starting_commit.before_branch_moved_on(checkouts, ref, tip):
            self._listener.warn(f"{lacking} The commit that it has moved on from is used.")
            return forks
        self._listener.warn(
            f"{lacking} If the agents did not start from it, what it has gained counts as undone "
            "by them: give the commit that they started from."
        )
        return commits

    def _where_they_differ(
        self, ref: str, checkouts: starting_commit.Checkouts, commits: Commits
    ) -> Commits:
        """Choose commits when the ref is not the same commit in every checkout.

        An agent that commits on `main` moves it, and must not lose the credit for that work.
        """
        examples = {commit: f"{short(commit)} in {name}" for name, commit in commits.items()}
        differs = f"--base {ref} differs between repositories: {some_of(list(examples.values()))}."
        is_relative = ref.startswith(("HEAD", "@"))
        if not is_relative and (shared := starting_commit.shared_commit(checkouts, commits)):
            self._listener.warn(f"{differs} The newest commit that those share is used.")
            return shared
        self._listener.warn(
            f"{differs} Each is compared with its own, unless that may be the agent's commit. For "
            "one base, give a hash or a folder."
        )
        return commits

    def _announce(self, chosen: dict[str, list[str]], baseless: list[str], rest: set[str]) -> None:
        for commit, scenarios in chosen.items():
            line = f"Base of {some_of(scenarios)}: {commit}"
            if self._setting is None:
                line += ", the newest commit that all its repositories share. --base names another."
            self._listener.note(line)
        if baseless:
            self._listener.warn(
                f"Judged whole, old code and all: {some_of(baseless)}. No other git repository of "
                "the scenario shares a commit to start from. To judge only the changes, give "
                "--base REF or --base FOLDER."
            )
        if rest and self._setting is not None:
            self._listener.warn(f"No repository, and so no base: {some_of(sorted(rest))}")


def with_base(
    submission: Submission,
    setting: Setting | Mapping[str, str | bytes],
    output: object,
    rules: FileRules,
) -> Submission:
    """Attach the base named by `setting` to a single submission, as for `Judge.score`."""
    if isinstance(setting, Mapping):
        return replace(submission, base=Base(files=MemoryWorkspace(setting)))
    on_disk = (
        os.path.realpath(os.path.expanduser(output)) if isinstance(output, os.PathLike) else None
    )
    typed, setting = setting, folder_or_ref(setting)
    if on_disk and isinstance(typed, str) and isinstance(setting, Path):
        refuse_if_also_a_ref(typed, on_disk, rules)
    if isinstance(setting, Path) or setting in (BASE_INPUTS, BASE_NONE):
        return replace(submission, base=base_outside_git(setting, submission.rubric))
    found = find_checkouts(on_disk, rules) if on_disk else []
    if setting is None:
        reason = "a git repository, judged whole. To judge only its changes, give base="
        notices = (how_judged(reason, ".git"),) if found else ()
        return replace(submission, notices=submission.notices + notices)
    if not found:
        raise InputError(
            f"the base {setting!r} is no folder, and the output holds no repository in which it "
            "could be a ref. Give a folder's Path, or a mapping of file names to their text"
        )
    if len(found) > 1:
        raise InputError(several_repositories(str(on_disk), found))
    checkout, name = found[0], submission.id
    commit = resolved(checkout, setting)
    starting_commit.refuse_if_committed_on(checkout, setting, commit)
    forks = starting_commit.before_branch_moved_on({name: checkout}, setting, commit)
    commit = forks.get(name, commit)
    return replace(submission, base=starting_commit.git_base(checkout, commit, setting))
