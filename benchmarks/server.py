"""A fast Chat Completions server on loopback, in its own process so that no tool pays its CPU.

POST /reset takes `Options` and clears the tally; GET /stats gives the tally.
"""

import asyncio
import json
import math
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from http.client import HTTPConnection
from pathlib import Path

from aiohttp import web

from benchmarks.limits import LIMITS
from benchmarks.prompt_cache import READ_PRICE, WRITE_PRICE, PromptCache, parts, tokens
from benchmarks.replies import completion


@dataclass(frozen=True)
class Options:
    latency: float = 0.0
    limit: str | None = None
    """A key of LIMITS."""
    rate: int = 10
    prompt_cache: bool = False


@dataclass
class Stats:
    answered: int = 0
    refused: int = 0
    strays: int = 0
    """Requests for anything else, such as a download that came here as to a proxy."""
    span: float = 0.0
    """Seconds from the first request to the last."""
    input_tokens: int = 0
    read_tokens: int = 0
    written_tokens: int = 0

    @property
    def bill(self) -> float:
        """For input, in uncached tokens."""
        fresh = self.input_tokens - self.read_tokens - self.written_tokens
        return fresh + self.read_tokens * READ_PRICE + self.written_tokens * WRITE_PRICE


class Server:
    """A handle on the server's process."""

    def __init__(self, port: int) -> None:
        self._port = port
        self.origin = f"http://127.0.0.1:{port}"
        self.url = f"{self.origin}/v1"

    def reset(self, options: Options) -> None:
        self._ask("POST", "/reset", json.dumps(asdict(options)))

    def stats(self) -> Stats:
        return Stats(**self._ask("GET", "/stats"))

    def _ask(self, method: str, path: str, body: str | None = None) -> dict:
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request(method, path, body)
            return json.load(connection.getresponse())


@contextmanager
def serving() -> Iterator[Server]:
    """The server runs until its standard input closes, so it never outlives this process."""
    command = [sys.executable, "-m", "benchmarks.server"]
    root, pipe = Path(__file__).resolve().parents[1], subprocess.PIPE
    with subprocess.Popen(command, cwd=root, stdin=pipe, stdout=pipe, process_group=0) as process:
        yield Server(int(process.stdout.readline()))


class _Provider:
    def __init__(self) -> None:
        self._reset(Options())

    def _reset(self, options: Options) -> None:
        self._latency, self._stats, self._first = options.latency, Stats(), None
        self._limit = LIMITS[options.limit](options.rate) if options.limit else None
        self._cache = PromptCache() if options.prompt_cache else None

    async def handle(self, request: web.BaseRequest) -> web.Response:
        match request.raw_path:
            case "/v1/chat/completions":
                return await self._complete(await request.read())
            case "/reset":
                self._reset(Options(**await request.json()))
                return web.json_response({})
            case "/stats":
                return web.json_response(asdict(self._stats))
        self._stats.strays += 1
        return web.Response(status=404)

    async def _complete(self, data: bytes) -> web.Response:
        now, stats = time.monotonic(), self._stats
        self._first = self._first or now
        stats.span = now - self._first
        if self._limit and (wait := self._limit.wait(now)):
            stats.refused += 1
            error = {"message": "Too many requests.", "code": "rate_limit_exceeded"}
            headers = {"retry-after": str(math.ceil(wait))}
            return web.json_response({"error": error}, status=429, headers=headers)
        body = json.loads(data)
        prompt = "".join(part["text"] for part in parts(body))
        read, written = self._cache.use(body, now, now + self._latency) if self._cache else (0, 0)
        stats.answered += 1
        stats.input_tokens += tokens(prompt)
        stats.read_tokens += read
        stats.written_tokens += written
        if self._latency:
            await asyncio.sleep(self._latency)
        return web.json_response(completion(body, prompt, read, written))


async def _serve() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    server = web.Server(_Provider().handle, access_log=None)
    await asyncio.get_running_loop().create_server(server, sock=listener, backlog=1024)
    print(listener.getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve())
