"""Read a reply of one token as the probability of each word that it could have been."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from judge.core.text import well_formed
from judge.llm.calls import Fault, Reply

LEAST_SHARE = 0.1
"""If the choices together have less probability than this, the model did not answer with one."""
LOWEST = -20.0

IF_REJECTED = (
    "`probability` needs a model that returns log-probabilities with its reasoning off. Choose "
    "such a model, or use --no-probability."
)
_NO_LOGPROBS = (
    "the server sent no log-probabilities, which the setting `probability` needs. Use a server "
    "and a model that return `logprobs`, or --no-probability"
)
# Tokenizers mark a leading space with U+0120 or U+2581.
_AROUND_A_WORD = re.compile(r"^[\W_\u0120]+|[\W_]+$")


def read_choices(reply: Reply, body: dict[str, Any], choices: Sequence[str]) -> Reply:
    """Return the reply with its text replaced by each choice's log-probability, as JSON."""
    # A reply of one token is expected to be cut off.
    if reply.fault not in (None, Fault.CUT_OFF, Fault.INVALID):
        return reply
    tokens = _first_tokens(body["choices"][0])
    if not tokens:
        return replace(reply, fault=Fault.FATAL, detail=_NO_LOGPROBS, advice="")
    shares = dict.fromkeys(choices, 0.0)
    for token, probability in tokens:
        if (word := _AROUND_A_WORD.sub("", token).lower()) in shares:
            shares[word] += probability
    if sum(shares.values()) < LEAST_SHARE:
        likeliest = well_formed(max(tokens, key=lambda pair: pair[1])[0][:40])
        detail = (
            f"it began with {likeliest!r}, and not with {' or '.join(choices)}. A model that "
            "thinks aloud first needs that turned off, or --no-probability"
        )
        return replace(reply, fault=Fault.INVALID, detail=detail, advice="")
    listed = [probability for _, probability in tokens]
    # An unlisted choice stays below the likeliest one, since a tie would turn a No into a pass.
    most_if_unlisted = min(*listed, 1 - sum(listed), 0.99 * max(shares.values()))
    logs = {choice: log_of(share or most_if_unlisted) for choice, share in shares.items()}
    return replace(reply, text=json.dumps(logs), fault=None, detail="", advice="")


def log_probabilities(text: str, choices: Sequence[str]) -> Mapping[str, float] | None:
    """Parse the JSON that `read_choices` wrote into each choice's log-probability.

    Return None for any other text, such as that of a damaged replay.
    """
    try:
        stored = json.loads(text)
        found = {choice: float(stored[choice]) for choice in choices}
    except (ValueError, LookupError, TypeError, OverflowError):
        return None
    return found if all(LOWEST <= value <= 0 for value in found.values()) else None


def _first_tokens(choice: dict[str, Any]) -> list[tuple[str, float]]:
    """Return the candidates for the reply's first token, each with its probability."""
    positions = (choice.get("logprobs") or {}).get("content")
    if not positions:
        return []
    first = positions[0]
    entries = list(first.get("top_logprobs") or ())
    if all(entry["token"] != first.get("token") for entry in entries):
        entries.append(first)
    return [
        (str(entry["token"]), math.exp(min(0, entry["logprob"])))
        for entry in entries
        if isinstance(entry.get("logprob"), int | float) and not math.isnan(entry["logprob"])
    ]


def log_of(probability: float) -> float:
    """Return a probability's logarithm as replies store it: rounded, and never below `LOWEST`."""
    return round(math.log(min(1, max(probability, math.exp(LOWEST)))), 4)
