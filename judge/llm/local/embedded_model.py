"""Run the embedded models in a child process, and send calls to them as to any provider."""

import asyncio
import json
import math
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from judge.core.errors import InputError
from judge.core.notices import Listener
from judge.core.text import well_formed
from judge.llm.calls import Call, Fault, Provider, Reply, Usage
from judge.llm.local import download
from judge.llm.models import Key, Model
from judge.llm.one_token import log_of
from judge.llm.traits import LARGE_MODEL

LEAST_CONTEXT = 8_192  # in tokens. A longer one would take the cascade past 6 GB
GGUF_CONTEXT_MARGIN = 4_096  # for the instructions, the task and the reply, beside the files
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OMP_WAIT_POLICY": "passive",
    # Without huge pages, the buffer for a long prompt takes no memory until it is used.
    "NUMPY_MADVISE_HUGEPAGE": "0",
}
_ONE_LINE_JSON = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
# These biases apply only to written verdicts. They are keyed by the weights' source, which is part
# of the cache key. When asked for its verdict first, SmolLM3 says fail too readily, and says
# not_applicable when it means "not there". The last bias ends each string at its first full stop.
_LOGIT_BIASES = {LARGE_MODEL: {"pass": 0.5, "not": -2.0, '."': 7.0}}


def connect(model: Model, _: Key) -> Provider:
    """Return the provider that runs this model. Its process starts at the first call."""
    return GgufModel(model) if download.is_gguf(model.source) else EmbeddedModel(model)


class _Child:
    """A subprocess that runs a script in this folder, and answers each line of JSON with a line."""

    def __init__(self, script: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._turn = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name(script))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env={**_ENVIRONMENT, **os.environ},
            start_new_session=True,
        )

    @property
    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    async def ask(self, message: dict[str, Any]) -> str:
        """Return the line that answers a message, or "" if the process has died."""

        def exchange() -> str:
            assert self._process.stdout is not None
            # This thread reads the answer even if its caller is cancelled, so that the next caller
            # does not get it.
            with self._turn, suppress(OSError, ValueError):
                print(json.dumps(message), file=self._process.stdin, flush=True)
                return str(self._process.stdout.readline().strip())
            return ""

        return await asyncio.to_thread(exchange)

    def crash_reply(self) -> Reply:
        """Return a reply that stops the run, with the line of the log that best says why."""
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        why = (errors or lines or ["no message. It may have run out of memory"])[-1][-300:]
        return Reply(fault=Fault.FATAL, detail=f"the model stopped: {why}")

    def close(self) -> None:
        self._process.kill()
        with self._turn, suppress(OSError, ValueError):
            self._process.communicate()
        self._log.close()


class EmbeddedModel:
    """The provider of converted checkpoints, which run on ONNX Runtime."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._fetching = asyncio.Lock()
        self._child: _Child | None = None

    async def send(self, call: Call) -> Reply:
        """Send a call. If its model can't be fetched or has died, the reply stops the run."""
        model, request = self._model, call.request
        source = model.small_source if request.to_small_model else model.source
        try:
            async with self._fetching:
                folder = await _fetch(source)
        except InputError as error:
            return Reply(fault=Fault.FATAL, detail=str(error))
        self._child = self._child or _Child("runtime.py")
        asked: dict[str, Any] = {
            "model": {
                "folder": str(folder),
                "is_small": request.to_small_model,
                "threads": _threads(),
                "context": max(model.evidence_tokens, LEAST_CONTEXT),
            },
            "system": well_formed(request.prefix.system),
            "prompt": well_formed(request.prefix.text + call.question),
            "choices": request.choices,
        }
        if not request.choices:
            is_verdict = request.schema.name == "verdict" and not model.probability
            asked |= _how_to_write(model, call) | {"max_tokens": call.max_tokens}
            asked["biases"] = _LOGIT_BIASES.get(source, {}) if is_verdict else {}
        line = await self._child.ask(asked)
        return _reply(json.loads(line)) if line else self._child.crash_reply()

    async def close(self) -> None:
        """Stop the models."""
        if self._child:
            self._child.close()


def _reply(answer: dict[str, Any]) -> Reply:
    if "too_long" in answer:
        return Reply(fault=Fault.TOO_LONG, detail=answer["too_long"])
    usage = Usage(**answer["usage"])
    if "chances" in answer:
        logs = {choice: log_of(math.exp(log)) for choice, log in answer["chances"].items()}
        return Reply(text=json.dumps(logs), usage=usage)
    if answer["is_whole"]:
        return Reply(text=answer["text"], usage=usage)
    return Reply(text=answer["text"], usage=usage, fault=Fault.CUT_OFF, detail="no room was left")


class GgufModel:
    """The provider of a GGUF that the user names, which llama.cpp serves on loopback."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._starting = asyncio.Lock()
        self._child: _Child | None = None
        self._chat: Any = None

    async def send(self, call: Call) -> Reply:
        """Send a call. If the server can't start or has died, the reply stops the run."""
        try:
            async with self._starting:
                child = self._child or await self._start()
        except InputError as error:
            return Reply(fault=Fault.FATAL, detail=str(error))
        if self._chat is None:
            return child.crash_reply()
        reply: Reply = await self._chat.post(self._body(call), call.request.choices)
        return child.crash_reply() if reply.fault and child.has_stopped else reply

    async def close(self) -> None:
        """Stop the server."""
        if self._child:
            self._child.close()
        if self._chat:
            await self._chat.close()

    async def _start(self) -> _Child:
        from judge.llm.providers.openai_chat import OpenAIChat

        path = await _fetch(self._model.source)
        key = secrets.token_urlsafe()  # without one, any web page could use the server
        self._child = _Child("gguf_server.py")
        context = self._model.evidence_tokens + GGUF_CONTEXT_MARGIN
        settings = {"path": str(path), "context": context, "threads": _threads(), "key": key}
        if address := await self._child.ask(settings):
            self._chat = OpenAIChat(replace(self._model, base_url=f"{address}/v1"), Key(key))
        return self._child

    def _body(self, call: Call) -> dict[str, object]:
        """Build a call's body for llama.cpp, with a grammar in place of the reply's schema."""
        from judge.llm.providers.openai_chat import request_body

        body = request_body(self._model, call)
        body["chat_template_kwargs"] = {"enable_thinking": False}
        for message in body["messages"]:
            # llama.cpp would read an agent's "<|im_end|>" as the end of our message.
            message["content"] = message["content"].replace("<|", "<\u200b|")
        if call.request.choices:
            return body | {"temperature": 0}
        del body["response_format"]
        return body | _how_to_write(self._model, call)


async def _fetch(source: str) -> Path:
    if not source:
        raise InputError(download.CANNOT_WRITE)
    download.require_extra(source)
    if not download.is_ready(source):
        Listener().warn(f"Fetching and preparing {download.describe(source)}...")
    return await asyncio.to_thread(download.prepare, source)


def _how_to_write(model: Model, call: Call) -> dict[str, object]:
    """Return the grammar, temperature and seed for a written reply."""
    schema = json.dumps({**call.request.schema.bounded, "x-guidance": _ONE_LINE_JSON})
    vote = call.request.vote
    usual = 0.7 if vote > 1 else 0  # greedy votes would all be the same vote
    return {
        "grammar": "%llguidance {}\nstart: %json " + schema,
        "temperature": usual if model.temperature is None else model.temperature,
        "seed": vote,
    }


def _threads() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 2
    return cores if cores <= 4 else max(4, cores // 2)  # a core's second thread only slows it
