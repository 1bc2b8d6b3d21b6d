"""Read a rubric tree into a flat list of its leaves, each with its share of 100 points."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import fsum
from typing import Any

from judge.core.notices import Notify, guessed
from judge.core.rubric import MAX_CRITERIA, Branch, Criterion
from judge.core.text import short_name, some_of
from judge.formats.json_syntax import plain_key
from judge.rubrics.check_types import with_valid_check
from judge.rubrics.keys import CHILDREN, LIST, TOTAL, WEIGHT, Leaf, leaves_of, without_prefix
from judge.rubrics.required import says_required
from judge.rubrics.signs import is_mark
from judge.rubrics.wording import is_about_absence

MAX_BRANCHES = 2 * MAX_CRITERIA
MAX_CONTEXT_CHARACTERS = 20_000
"""Limits the text of a leaf's branches, which is sent in each call and stored with its verdicts."""

ROOT = "the root"
_OF_THE_RUBRIC = {"context", "penalties", "$schema", *TOTAL} - {*WEIGHT}

ReadSiblings = Callable[[list[Any], str], list[Criterion | None]]
"""Reads sibling items, given their number prefix such as `2.1.`. An invalid item gives None."""


@dataclass(frozen=True)
class _Node:
    own: Criterion
    """The node's own criterion, with its weight as written. A branch has only text and settings."""
    number: str
    children: list["_Node"]
    says_if_required: bool

    def __str__(self) -> str:
        return f"criterion {self.number} ({self.own.name!r:.80})"


def is_tree(items: list[Any]) -> bool:
    """Tell whether any of a checklist's items has criteria under it."""
    return any(map(_children_of, items))


def is_paperbenchs(item: Any) -> bool:
    """Tell whether an item is in PaperBench's format, in which even a leaf has `sub_tasks`."""
    return isinstance(item, dict) and "sub_tasks" in map(plain_key, item)


def root_as_item(document: Any) -> dict[str, Any] | None:
    """Wrap a document that is a tree's root in a one-item checklist. Return None for others."""
    keys = set(map(plain_key, document)) if isinstance(document, dict) else set()
    if keys.isdisjoint(CHILDREN) or not keys.isdisjoint(LIST):
        return None
    top = {key: value for key, value in document.items() if plain_key(key) in _OF_THE_RUBRIC}
    return top | {"checklist": [{key: document[key] for key in document if key not in top}]}


def count_leaves(items: list[Any]) -> int:
    """Count the criteria in a list or a tree. Raise a ValueError if it has too many branches."""
    leaves, branches, waiting = 0, 0, list(items)
    while waiting and branches <= MAX_BRANCHES:
        children = _children_of(waiting.pop())
        leaves, branches = leaves + (not children), branches + bool(children)
        waiting += children
    if branches > MAX_BRANCHES:
        raise ValueError(f"more branches than the limit of {MAX_BRANCHES:,}. Split it")
    return leaves


def in_our_keys(item: Any) -> Any:
    """Return a tree's node without its children, and with PaperBench's keys renamed to ours."""
    if not isinstance(item, dict):
        return item
    try:
        node = {key: value for key, value in without_prefix(item).items() if key not in CHILDREN}
    except ValueError:
        return item  # a key appears twice, which reading it will report
    for theirs, ours in (("requirements", "description"), ("task_category", "category")):
        if node.get(ours) is None and not isinstance(node.get(theirs), list | dict):
            node[ours] = node.pop(theirs, None)
    if not node.get("tags") and (finer := node.pop("finegrained_task_category", None)):
        node["tags"] = {"finegrained_task_category": finer}
    has_both = node.get("name") and node.get("id") not in (None, "", node["name"])
    if has_both and "criterion" not in node:  # the id becomes the name, and the name becomes text
        node["criterion"], node["name"] = node["name"], node.pop("id")
    return {key: value for key, value in node.items() if value is not None or key in WEIGHT}


class Tree:
    """Flattens a rubric tree into its leaves.

    `read` parses the items and reports their problems. This class adds the problems of the tree's
    structure to `problems`.
    """

    def __init__(self, read: ReadSiblings, problems: list[str], notify: Notify) -> None:
        self._read, self._problems, self._notify = read, problems, notify
        self._leaf_names: Counter[str] = Counter()
        self._branch_names: Counter[str] = Counter()

    def leaves(self, items: list[Any]) -> list[Criterion]:
        """Return the leaves under a checklist's items."""
        return self._flattened(self._nodes(items, ""), None)

    def under_root(self, root: Any, penalties: list[Any]) -> tuple[str, list[Criterion]]:
        """Return (the root's text, its leaves). The root is the whole rubric, not a branch."""
        own = {key: value for key, value in in_our_keys(root).items() if key not in WEIGHT}
        names = [own.pop(key) for key in ("id", "name", "title", "criterion") if key in own]
        (read,) = self._read([own | {"name": ROOT}], ROOT)
        nodes = self._nodes([*_children_of(root), *penalties], "")
        if read is None:
            return "", []
        name = str(names[-1]) if names else ""
        description = read.description.removeprefix(ROOT).strip()
        self._check_branch(_Node(read.model_copy(update={"name": name or ROOT}), "0", nodes, False))
        words = Branch(name=name, description=description, points=100).words
        return words, self._flattened(nodes, read)

    def _nodes(self, items: list[Any], above: str) -> list[_Node]:
        own = list(map(in_our_keys, items))
        nodes = []
        for count, (item, keys, read) in enumerate(
            zip(items, own, self._read(own, above), strict=True), 1
        ):
            children = self._nodes(_children_of(item), f"{above}{count}.")
            if read:
                marks = map(says_required, leaves_of(keys if isinstance(keys, dict) else {}))
                says = any(mark is not None for mark in marks)
                nodes.append(_Node(read, f"{above}{count}", children, says))
                if children:
                    self._check_branch(nodes[-1])
        return nodes

    def _check_branch(self, node: _Node) -> None:
        own = node.own
        if own.is_fault and not own.check:
            self._problems.append(
                f"{node}: a branch can't be a penalty or be negated. Mark the criteria under it"
            )
        # "Must not" above "Swear" would reward the fault, since the judge is asked about the leaf.
        if is_mark(Leaf(("name",), own.name)) and not all(map(_says_its_sign, node.children)):
            self._problems.append(
                f"{node}: its name may turn the criteria under it round. Word each of them to "
                "stand alone, or give it `negate: true`"
            )
        self._problems += [
            f"{node}: only leaves are judged, so a branch can't have `{key}`. Move it to a leaf"
            for key in ("check", "levels", "rests_on")
            if getattr(own, key)
        ]

    def _flattened(self, nodes: list[_Node], root: Criterion | None) -> list[Criterion]:
        if self._problems:
            return []
        leaves = list(self._shared_out(nodes, 100.0, (), root))
        if repeated := [repr(short_name(name)) for name, n in self._leaf_names.items() if n > 1]:
            self._notify(
                guessed(f"leaves that share a name are numbered from (2): {some_of(repeated, 3)}")
            )
        return leaves

    def _shared_out(
        self, nodes: list[_Node], points: float, above: tuple[Branch, ...], parent: Criterion | None
    ) -> Iterator[Criterion]:
        """Share a branch's points among its children, and yield the leaves under them."""
        total = _total(nodes)
        for node in nodes:
            own = _inheriting(node, parent)
            share = points * own.max_score / total if total else 0.0
            if node.children:
                branches = (*above, self._branch(node, share, above))
                yield from self._shared_out(node.children, share, branches, own)
            elif own.max_score < 0 and (share < -1e9 or not total or (own.levels and not share)):
                self._problems.append(
                    f"{node}: a penalty in a tree is a share of the points beside it, and there "
                    "are none. Move it, or give it a weight above 0 and `negate: true`"
                )
            else:
                yield self._leaf(own, share, above)

    def _branch(self, node: _Node, points: float, above: tuple[Branch, ...]) -> Branch:
        own, can_be_earned = node.own, bool(_total(node.children)) or not points
        branch = Branch(
            name=_numbered(own.name, self._branch_names),
            description=own.description or own.name,
            points=points,
            can_be_earned=can_be_earned,
        )
        context = sum(len(one.words) for one in above)
        if context <= MAX_CONTEXT_CHARACTERS < context + len(branch.words):
            self._problems.append(
                f"{node}: its words and those above it pass the limit of "
                f"{MAX_CONTEXT_CHARACTERS:,} characters. Move some to the rubric's `context`"
            )
        if not can_be_earned:
            why = f"everything under {node} weighs 0, so it scores 0 and its points can't be earned"
            self._notify(guessed(why))
        return branch

    def _leaf(self, own: Criterion, points: float, above: tuple[Branch, ...]) -> Criterion:
        name = _numbered(own.name, self._leaf_names)
        fields: dict[str, Any] = {"name": name, "max_score": points + 0.0, "branches": above}
        if name != own.name:
            fields["description"] = own.description or own.name
        if own.max_score < 0 and not points:  # a penalty worth 0 points must stay a fault
            return with_valid_check(own.model_copy(update=fields | {"negate": True}))
        return own.model_copy(update=fields)


def _children_of(item: Any) -> list[Any]:
    """Return the items under a branch. A leaf has none."""
    if not isinstance(item, dict):
        return []
    found = {key: value for key, value in item.items() if plain_key(key) in CHILDREN and value}
    if len(found) > 1 or not all(isinstance(value, list) for value in found.values()):
        raise ValueError(f"`{next(iter(found))}` must be a branch's one list of criteria")
    return next(iter(found.values()), [])


def _says_its_sign(node: _Node) -> bool:
    """Tell whether every leaf at or under a node is a fault, or is about an absence."""
    if node.children:
        return all(map(_says_its_sign, node.children))
    own = node.own
    return own.is_fault or (own.check.negate if own.check else is_about_absence(own))


def _total(siblings: list[_Node]) -> float:
    return fsum(max(node.own.max_score, 0) for node in siblings)


def _inheriting(node: _Node, parent: Criterion | None) -> Criterion:
    """Return a node's criterion with the settings that it inherits from its parent branch."""
    own = node.own
    if parent is None:
        return own
    return own.model_copy(
        update={
            "category": own.category or parent.category,
            "files": own.files or parent.files,
            "tags": tuple(dict.fromkeys(parent.tags + own.tags)),
            "needs": tuple(sorted({*parent.needs, *own.needs})),
            "applies_if": ", and ".join(filter(None, [parent.applies_if, own.applies_if])),
            "required": own.required if node.says_if_required else parent.required,
        }
    )


def _numbered(name: str, seen: Counter[str]) -> str:
    """Return `name`, with a number added if it is already in `seen`, and record it there."""
    seen[name] += 1
    return name if seen[name] == 1 else _numbered(f"{name} ({seen[name]})", seen)
