"""The child process that runs the embedded models: one line of JSON in, and one line out.

The parent holds the other end of its standard input, so it stops even when the parent is killed.
"""

import json
import sys
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import llguidance
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

TOKENS_AT_ONCE = 256  # attention takes memory in proportion to this
LEAST_ROOM_TO_WRITE = 512
SPACES = ("", "\u0120", "\u2581")  # how tokenizers mark the start of a word

Message = dict[str, Any]
Logits = NDArray[np.float32]


class Network:
    """A model and its tokenizer, loaded from a folder that `convert.py` wrote."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._folder = folder
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it would keep a plan for each length of prompt
        # The small model gets no arena, so that it frees its memory after each call.
        options.enable_cpu_mem_arena = "chat" in self.config
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)

    def _ids(self, text: str, *, is_markup: bool = False) -> list[int]:
        """Return a text's token ids. Special tokens such as `<|im_end|>` need `is_markup`."""
        tokens = self._tokenizer.tokenize(
            text, add_special_tokens=False, encode_special_tokens=not is_markup
        )
        return [self._tokenizer.token_to_id(token) or 0 for token in tokens]

    def _chances(self, logits: Logits, choices: list[str]) -> dict[str, float]:
        """Return each choice's log-probability, given that the reply is one of them."""
        logs = {}
        for choice in choices:
            cases = dict.fromkeys((choice, choice.title(), choice.upper()))
            ids = (self._tokenizer.token_to_id(space + word) for space in SPACES for word in cases)
            logs[choice] = np.logaddexp.reduce(logits[[n for n in ids if n is not None]])
        total = np.logaddexp.reduce(list(logs.values()))
        return {choice: float(log - total) for choice, log in logs.items()}


class SmallModel(Network):
    """A T5, which only ever gives the first token of its answer."""

    def answer(self, asked: Message) -> Message:
        """Return each choice's log-probability."""
        ids = [*self._ids(asked["prompt"]), self.config["eos_token_id"]]
        inputs = {"ids": np.array(ids, np.int64), "distances": self._distances(len(ids))}
        logits = self._session.run(None, inputs)[0].ravel()
        usage = {"input": len(ids), "output": 1}
        return {"chances": self._chances(logits, asked["choices"]), "usage": usage}

    def _distances(self, length: int) -> NDArray[np.int64]:
        """Return T5's distance bucket for each pair of tokens: exact if near, coarse if far."""
        ahead = np.arange(length) - np.arange(length)[:, None]
        near, apart = self.config["relative_attention_num_buckets"] // 4, np.abs(ahead)
        furthest = self.config["relative_attention_max_distance"]
        far = near + near * np.log(apart.clip(near) / near) / np.log(furthest / near)
        classes = np.where(apart < near, apart, far.clip(max=2 * near - 1))
        return np.asarray(classes + 2 * near * (ahead > 0), np.int64)


class LargeModel(Network):
    """A chat model. It caches the last prompt, and skips the prefix that the next one shares."""

    def __init__(self, folder: Path, threads: int, context: int) -> None:
        super().__init__(folder, threads)
        config = self.config
        self._context = context
        self._read: list[int] = []
        self._bound = self._session.io_binding()
        width = config["hidden_size"] // config["num_attention_heads"]
        angles = np.outer(np.arange(context), config["rope_theta"] ** -(np.r_[:width:2] / width))
        self._rotary = {"cos": np.cos(angles).astype("f"), "sin": np.sin(angles).astype("f")}
        self._kv_cache = []
        for number in range(config["num_hidden_layers"]):
            for name in (f"keys{number}", f"values{number}"):
                # One array is both input and output, so it is filled in place, and never grows.
                empty = np.zeros((1, config["num_key_value_heads"], context, width), np.float32)
                self._kv_cache.append(onnxruntime.OrtValue.ortvalue_from_numpy(empty))
                self._bound.bind_ortvalue_input(name, self._kv_cache[-1])
                self._bound.bind_ortvalue_output(f"new_{name}", self._kv_cache[-1])

    def answer(self, asked: Message) -> Message:
        """Return each choice's log-probability or, given a grammar, a reply that follows it."""
        ids = self._conversation(asked["system"], asked["prompt"])
        most = self._context - (0 if asked["choices"] else LEAST_ROOM_TO_WRITE)
        if len(ids) > most:
            return {"too_long": f"{len(ids):,} tokens, where {most:,} fit"}
        usage = {"input": len(ids), "cache_read": self._cached_length(ids), "output": 1}
        if asked["choices"]:
            return {
                "chances": self._chances(self._next_logits(ids), asked["choices"]),
                "usage": usage,
            }
        written, is_whole = self._write(ids, asked)
        text = self._vocabulary.decode_str(written)
        return {"text": text, "is_whole": is_whole, "usage": usage | {"output": len(written)}}

    def _conversation(self, system: str, prompt: str) -> list[int]:
        chat, ids = self.config["chat"], []
        for role, text in (("system", system), ("user", prompt)):
            if text:
                ids += self._ids(chat["before"].format(role=role), is_markup=True)
                ids += self._ids(text) + self._ids(chat["after"], is_markup=True)
        opening = chat["before"].format(role="assistant") + chat["opening"]
        return ids + self._ids(opening, is_markup=True)

    def _cached_length(self, ids: list[int]) -> int:
        """Count the leading tokens that are already cached. The last token is always read again."""
        pairs = zip(self._read, ids[:-1], strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def _next_logits(self, ids: list[int]) -> Logits:
        """Return the logits of the token that follows these."""
        for start in range(self._cached_length(ids), len(ids), TOKENS_AT_ONCE):
            self._read = ids[: start + TOKENS_AT_ONCE]
            inputs = self._rotary | {
                "ids": np.array([self._read[start:]], np.int64),
                "last": np.array([len(self._read) - 1], np.int32),
                "total": np.array([len(self._read)], np.int32),
            }
            for name, value in inputs.items():
                self._bound.bind_cpu_input(name, value)
            self._bound.bind_output("logits")
            self._session.run_with_iobinding(self._bound)
        return np.array(self._bound.get_outputs()[-1].numpy()).ravel()

    def _write(self, prompt: list[int], asked: Message) -> tuple[list[int], bool]:
        """Return a reply's tokens, and whether there was room to finish it."""
        grammar = llguidance.LLMatcher(self._vocabulary, asked["grammar"], log_level=0)
        rng = np.random.default_rng(asked["seed"])
        biases = np.zeros(self.config["vocab_size"], np.float32)
        for text, bias in asked["biases"].items():
            biases[self._ids(text)] = bias
        room = min(asked["max_tokens"], self._context - len(prompt))
        written: list[int] = []
        while not grammar.is_stopped() and len(written) < room:
            # Tokens that the grammar forces are added without running the model.
            if not (tokens := grammar.compute_ff_tokens()):
                scores = self._next_logits(prompt + written) + biases
                scores[np.frombuffer(grammar.compute_logit_bias(), np.uint8) == 0] = -np.inf
                noise = asked["temperature"] * rng.gumbel(size=len(scores))
                tokens = [int(np.argmax(scores + noise))]
            grammar.consume_tokens(tokens)
            written += tokens
        if grammar.is_error():
            sys.exit(f"error in the reply's grammar: {grammar.get_error().splitlines()[0]}")
        return written, grammar.is_stopped()

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        source = (self._folder / "tokenizer.json").read_text(encoding="utf-8")
        return llguidance.LLTokenizer(
            source, self.config["vocab_size"], self.config["eos_token_id"]
        )


@cache
def _load(folder: str, is_small: bool, threads: int, context: int) -> SmallModel | LargeModel:
    if is_small:
        return SmallModel(Path(folder), threads)
    if "chat" not in json.loads(Path(folder, "config.json").read_bytes()):
        sys.exit("error: this is no chat model. For flan-t5, use --model local:fast")
    return LargeModel(Path(folder), threads, context)


def main() -> None:
    """Answer each line of standard input."""
    onnxruntime.disable_telemetry_events()
    for line in sys.stdin:
        asked = json.loads(line)
        print(json.dumps(_load(**asked["model"]).answer(asked)), flush=True)


if __name__ == "__main__":
    main()
