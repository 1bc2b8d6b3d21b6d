"""A search for a class's name leads to one class."""

import ast
from collections import Counter

from conftest import ROOT


def test_no_two_public_classes_share_a_name():
    names = Counter(
        node.name
        for path in (ROOT / "judge").rglob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert names["Judge"] == 1
    assert [name for name, count in names.items() if count > 1] == []
