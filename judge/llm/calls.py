"""What is sent to a model and what comes back, whoever the provider is."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Protocol

from judge.core.files import Image
from judge.core.text import byte_size, digest

BYTES_PER_TOKEN = 4
# This is Claude's figure. GPT's is about 29 by 29.
PIXELS_PER_TOKEN = 28 * 28
USUAL_IMAGE_PIXELS = 1_250_000
MOST_TOKENS = 10**9


@dataclass(frozen=True, kw_only=True, eq=False)
class Prefix:
    """The prompt up to the cache breakpoint, shared by many requests."""

    system: str
    text: str
    images: tuple[tuple[str, Image], ...] = ()
    priority: int = 0
    """Calls with a lower number go first, so that work once started is finished."""

    @cached_property
    def digest(self) -> str:
        """A hash of the text and the images."""
        return digest(self.system, self.text, *(c + image.base64 for c, image in self.images))

    @cached_property
    def size(self) -> int:
        """The size of the text in bytes."""
        return byte_size(self.system) + byte_size(self.text)

    @cached_property
    def shown_images(self) -> list[tuple[str, Image]]:
        """The captions and images to send, with each large image replaced by its tiles."""
        shown = []
        for caption, image in self.images:
            count = len(image.shown)
            for number, tile in enumerate(image.shown, 1):
                shown.append(
                    (f"{caption} (part {number} of {count})" if count > 1 else caption, tile)
                )
        return shown

    @cached_property
    def estimated_tokens(self) -> int:
        """A rough count of the tokens in the text and the images."""
        pixels = sum(image.pixels or USUAL_IMAGE_PIXELS for _, image in self.shown_images)
        return self.size // BYTES_PER_TOKEN + pixels // PIXELS_PER_TOKEN


@dataclass(frozen=True, kw_only=True, eq=False)
class Schema:
    """The JSON schema that a reply must follow."""

    name: str = "verdict"
    portable: dict[str, Any]
    """The schema in a form that every hosted provider accepts."""
    bounded: dict[str, Any]
    """The schema with limits on lengths, which keep a small model from looping."""

    @cached_property
    def text(self) -> str:
        """The portable schema as JSON."""
        return json.dumps(self.portable)

    @cached_property
    def digest(self) -> str:
        """A hash of the portable schema."""
        return digest(self.text)


@dataclass(frozen=True, kw_only=True)
class Request:
    """A question for a model. It may take several calls to get a usable answer."""

    prefix: Prefix
    question: str
    schema: Schema
    choices: tuple[str, ...] = ()
    """Lower-case words. If there are any, the reply is one token, with the probability of each."""
    to_small_model: bool = False
    """Whether it goes to the smaller of the embedded judge's two models."""
    vote: int = 1
    subject: Mapping[str, object] = field(default_factory=dict)
    """What is asked, regardless of wording. A replay matches on this if the prompt has changed."""
    answers: int = 1
    """How many answers the reply holds, for sizing it."""
    speculative: bool = False
    """Whether it depends on a reply that is still pending. If so, it is counted but never sent."""


@dataclass(frozen=True, kw_only=True)
class Call:
    """One attempt at a request, with the wording and output token limit of that attempt."""

    id: str
    request: Request
    question: str
    max_tokens: int
    key: str = ""
    """The request's cache key, which is also the id of its first try."""

    @property
    def estimated_tokens(self) -> int:
        """A rough count of the input tokens."""
        rest = len(self.question) + len(self.request.schema.text)
        return self.request.prefix.estimated_tokens + rest // BYTES_PER_TOKEN


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The tokens that a call used, as its provider counted them."""

    input: int = 0
    """All input tokens, those read from and written to the provider's cache included."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


def token_count(value: Any) -> int:
    """Convert a server's token count to an int. Raise ValueError or TypeError if it is invalid."""
    count = int(value or 0)
    if not 0 <= count <= MOST_TOKENS:
        raise ValueError(value)
    return count


class Fault(Enum):
    """The ways in which a call can fail, grouped by what is done next."""

    # Try again unchanged.
    TRANSIENT = auto()
    UNREACHABLE = auto()
    RATE_LIMITED = auto()
    PLUGIN = auto()
    # Ask again differently.
    CUT_OFF = auto()
    INVALID = auto()
    # Fail this item.
    TOO_LONG = auto()
    REFUSED = auto()
    REJECTED = auto()
    NOT_SENT = auto()
    TOO_DEAR = auto()
    NOT_RECORDED = auto()
    PENDING = auto()
    # Stop the run.
    FATAL = auto()


@dataclass(frozen=True, kw_only=True)
class ReportedLimit:
    """A rate limit as response headers report it: its size, what is left, and when it resets."""

    limit: float
    remaining: float
    reset_seconds: float


@dataclass(frozen=True, kw_only=True)
class Reply:
    """The result of a call: the model's text, or a fault with its details."""

    text: str = ""
    fault: Fault | None = None
    detail: str = ""
    advice: str = ""
    """Tells the user which setting may help."""
    usage: Usage | None = None
    cost: float | None = None
    may_be_billed: bool = False
    """Whether the provider may bill for the call, although it failed and reported no usage."""
    crowded: bool = False
    """Whether the prompt may have been too long only because other calls shared the window."""
    retry_after: float | None = None
    reported_limits: Mapping[str, ReportedLimit] = field(default_factory=dict)

    @property
    def explained(self) -> str:
        """What went wrong, followed by the advice if there is any."""
        return f"{self.detail.removesuffix('.')}. {self.advice}" if self.advice else self.detail


class Sender(Protocol):
    """Anything that answers calls: a provider, or a stand-in for one in a dry run."""

    async def send(self, call: Call) -> Reply:
        """Return the call's reply. A failure is a reply with a fault, and never an exception."""


class Provider(Sender, Protocol):
    """A sender that really calls a model."""

    async def close(self) -> None:
        """Free its connections and processes."""
