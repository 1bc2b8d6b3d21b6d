"""The order that people expect of names."""

import re


def in_natural_order(name: str) -> list[tuple[str, int, str]]:
    """A sort key that puts step2 before step10."""
    pieces = re.findall(r"([^0-9]*)0*([0-9]*)", name)
    return [(letters, len(digits), digits) for letters, digits in pieces]
