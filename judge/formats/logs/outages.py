"""Decide whether an error that stopped an agent is a provider outage or the agent's own fault.

These functions are given only errors that the agent's program reported, and never what the model or
a tool said.
"""

import re
from itertools import accumulate

_OWN_DOING = re.compile(
    r"context.?(window|length|limit)|(prompt|input) (is )?too long|max_output_tokens"
    r"|output token maximum|(content|usage|cyber).?policy|policy.?violation|content.?filter"
    r"|session.?budget|sandbox.?error|rollback.?failed|not.?steerable|max.?turns",
    re.IGNORECASE,
)
# The names that the providers' SDKs, LiteLLM, Claude Code and OpenHands give to such errors.
_PROVIDERS_ERROR = re.compile(
    r"(RateLimit|Authentication|PermissionDenied|APIConnection|APITimeout|APIStatus|API|BadGateway"
    r"|ServiceUnavailable|InternalServer|Overloaded)Error|litellm\.(exceptions\.)?Timeout"
    r"|ThrottlingException|RESOURCE_EXHAUSTED|(rate_limit|overloaded|authentication)_error"
    r"|rate_limit_exceeded|insufficient_quota|[Cc]redit balance is too low|ExceededBudget"
    r"|API [Ee]rror|Invalid API key|ERROR_LLM_|RATE_LIMITED"
)


def is_own_doing(error: str) -> bool:
    """Tell whether a call to the model failed by the agent's fault, as with too long a prompt."""
    return bool(_OWN_DOING.search(error))


def is_from_provider(error: str) -> bool:
    """Tell whether an error of unknown cause is the provider's, and not the agent's fault."""
    return bool(_PROVIDERS_ERROR.search(error)) and not is_own_doing(error)


def described(error: str) -> str:
    """Return the sentence that tells the user of an outage."""
    return f"The agent's provider stopped it: {start_of(error) or 'no cause is given'}."


def start_of(error: str) -> str:
    """Truncate an error to 200 characters at a space, since a split API key would not be masked."""
    words = error.split()
    lengths = accumulate(len(word) + 1 for word in words)
    return " ".join(words[: sum(length <= 200 for length in lengths)]).rstrip(".:")
