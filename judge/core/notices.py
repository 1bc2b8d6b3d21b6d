"""What a run tells its user: notices about the input, and the listener that receives them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum, auto

WEAK_JUDGE = (
    "This embedded model's error has not been measured, and a model this small is often weak. "
    "Check it with `judge review`, or name a hosted judge with --model openai or --model anthropic."
)


class Code(StrEnum):
    """The kind of a notice or a gap. Branch on this, and never on a message's text."""

    NOT_READ = auto()
    """A part of the input was skipped."""
    GUESSED = auto()
    """The input could be read in several ways, and one was chosen."""
    GARBLED = auto()
    """The bytes were not valid UTF-8, so letters outside ASCII may be wrong."""
    HOW_JUDGED = auto()
    """The work was shown to the judge in a way that the user might not expect."""
    INPUTS_UNCHECKED = auto()
    """A submission's inputs/ was assumed to be unedited, as there was nothing to compare with."""
    INPUT_EDITED = auto()
    """The agent might have done its work inside a file that was treated as an input."""
    MAY_BE_GIVEN = auto()
    """The agent's command copied the file in, either for the agent to use or as its answer."""
    NOT_HANDED_IN = auto()
    """The file is next to the submission, but is not part of it."""
    IMAGE = auto()
    """The judge was not shown an image."""
    LOOKS = auto()
    """The judge read a document's text, and did not see how it looks."""
    LOG_INCOMPLETE = auto()
    """A log is damaged, or refers to another that is not there."""
    BASE_IN_DOUBT = auto()
    """The commit that was named as the base might already contain the agent's own work."""
    READ_LIMIT = auto()
    """A large submission was not read to its end."""


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user should know about how their input was read. No judge sees it."""

    code: Code
    text: str
    place: str = ""
    """The file or part that the notice is about, if the object that holds it does not say."""

    def at(self, place: object) -> "Notice":
        """Return a copy of the notice with `place` as its place."""
        return replace(self, place=str(place))

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


Notify = Callable[[Notice], None]
"""Receives each notice that comes up while something is read."""


def not_read(text: str, place: str = "") -> Notice:
    """Make a notice that a part of the input was skipped."""
    return Notice(Code.NOT_READ, text, place)


def guessed(text: str, place: str = "") -> Notice:
    """Make a notice that unclear input was read in one of several possible ways."""
    return Notice(Code.GUESSED, text, place)


def how_judged(text: str, place: str = "") -> Notice:
    """Make a notice about how the work was shown to the judge."""
    return Notice(Code.HOW_JUDGED, text, place)


class Listener:
    """Receives what a run has to tell its user. This default writes to the `judge` logger.

    >>> import judge
    >>> class Printing(judge.Listener):
    ...     def note(self, text):
    ...         print(text)
    >>> _ = judge.estimate("runs/2024-06", listener=Printing())
    Rubrics: rubrics
    """

    def note(self, text: str) -> None:
        """Receive a remark on how the run is set up."""
        logging.getLogger("judge").info(text)

    def warn(self, text: str) -> None:
        """Receive a warning about the input or the results."""
        logging.getLogger("judge").warning(text)

    def confirm(self, text: str) -> bool:
        """Return whether to go ahead with the download or long run that `text` describes."""
        self.warn(text)
        return True

    def progress(self, what: str, done: int, total: int) -> None:
        """Receive a report that `done` of `total` steps are finished."""
