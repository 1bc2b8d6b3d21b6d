"""Use a plug-in's function as a provider, and define the request and reply that it works with."""

import asyncio
import base64
import inspect
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from judge.core.errors import PluginError
from judge.llm.calls import MOST_TOKENS, Call, Fault, Reply, Usage
from judge.llm.models import Key, Model
from judge.llm.providers.http import brief
from judge.llm.sent_keys import remember_key, without_keys


@dataclass(frozen=True, kw_only=True)
class ModelImage:
    """An image that goes with a `ModelRequest`. Show the model its caption, and then the image.

    >>> import judge
    >>> image = judge.ModelImage(caption="chart.png", media_type="image/png", base64="iVBORw==")
    >>> image.data[1:]
    b'PNG'
    """

    caption: str
    media_type: str
    base64: str = field(repr=False)

    @property
    def data(self) -> bytes:
        """The image's bytes."""
        return base64.b64decode(self.base64)


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """What a provider's function is asked to send to its model. See `register_provider`.

    >>> import judge
    >>> request = judge.ModelRequest(model="large", system="Be fair.", prompt="Is it Paris?")
    >>> request.images, request.max_tokens
    ((), 2048)
    """

    model: str
    """The name after the colon in `--model`, or the provider's default model."""
    system: str
    prompt: str
    images: tuple[ModelImage, ...] = ()
    """Always empty unless the provider was registered with `images=True`, or `images` is set."""
    schema: dict[str, Any] | None = None
    """The JSON schema of the reply, or None with `structured_output` off."""
    max_tokens: int = 2048
    """The longest reply to allow. `--max-cost` counts on the function to keep to it."""
    temperature: float | None = None
    effort: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    """The value of the variable that `api_key_env` names, if there is one."""


@dataclass(frozen=True)
class ModelReply:
    """A model's text with the tokens that it used, from which the cost is worked out.

    A provider's function may return the text alone, and the cost is then unknown.

    >>> import judge
    >>> judge.ModelReply('{"verdict": "pass"}', input_tokens=900, output_tokens=40).output_tokens
    40
    """

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cut_off: bool = False
    """The model reached `max_tokens`, so it is to be asked again with a higher cap."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"a reply's text must be a str, not {type(self.text).__name__}")
        counts = (self.input_tokens, self.output_tokens)
        if counts != (None, None) and not all(map(_is_token_count, counts)):
            raise ValueError(
                f"give both input_tokens and output_tokens as whole numbers, not {counts}"
            )


def _is_token_count(value: object) -> bool:
    return isinstance(value, int) and 0 <= value <= MOST_TOKENS


class FunctionProvider:
    """Sends each call to the function that a plug-in registered."""

    def __init__(self, model: Model, key: Key) -> None:
        assert model.traits.function is not None
        remember_key(key)
        self._model, self._key = model, key
        self._function, self._plugin = model.traits.function, model.plugin

    async def send(self, call: Call) -> Reply:
        """Call the function. Whatever goes wrong in it becomes a fault that names the plug-in."""
        try:
            async with asyncio.timeout(self._model.timeout):
                reply = self._to_reply(await self._ask(self._request(call)))
            return replace(reply, text=without_keys(reply.text))
        except PluginError as error:
            problem = brief(error)
        except TimeoutError:
            problem = f"The plug-in {self._plugin} gave no answer in {self._model.timeout:g} s"
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise  # the run is being stopped, which is no fault of the plug-in's
            problem = f"The plug-in {self._plugin} failed: CancelledError"
        # There is no telling whether the function paid for a reply before it failed.
        return Reply(fault=Fault.PLUGIN, detail=problem, may_be_billed=True)

    async def close(self) -> None:
        """Do nothing, since the plug-in must close whatever its function opened."""

    def _request(self, call: Call) -> ModelRequest:
        model, prefix = self._model, call.request.prefix
        return ModelRequest(
            model=model.name,
            system=prefix.system,
            prompt=prefix.text + call.question,
            images=tuple(
                ModelImage(caption=caption, media_type=image.media_type, base64=image.base64)
                for caption, image in prefix.shown_images
            ),
            # A copy, since the function may change it to suit its model.
            schema=json.loads(call.request.schema.text) if model.structured_output else None,
            max_tokens=call.max_tokens,
            temperature=model.temperature,
            effort=model.effort,
            base_url=model.base_url,
            api_key=self._key.value if self._key.variable else None,
        )

    async def _ask(self, request: ModelRequest) -> object:
        def call_function() -> object:
            with self._plugin.guarded():
                return self._function(request)

        if inspect.iscoroutinefunction(self._function):
            answer = call_function()
        else:
            answer = await _in_daemon_thread(call_function)
        with self._plugin.guarded():
            return await answer if inspect.isawaitable(answer) else answer

    def _to_reply(self, answer: object) -> Reply:
        if isinstance(answer, str):
            return Reply(text=answer)
        if not isinstance(answer, ModelReply):
            # It is not retried, since each try might be paid for and would end in the same way.
            detail = (
                f"The plug-in {self._plugin} returned {type(answer).__name__}, where it must "
                "return a str or a judge.ModelReply"
            )
            return Reply(fault=Fault.REJECTED, detail=detail, may_be_billed=True)
        usage = None
        if answer.input_tokens is not None and answer.output_tokens is not None:
            usage = Usage(input=answer.input_tokens, output=answer.output_tokens)
        if answer.cut_off:
            return Reply(
                text=answer.text,
                fault=Fault.CUT_OFF,
                detail="max_tokens",
                usage=usage,
                may_be_billed=usage is None,
            )
        return Reply(text=answer.text, usage=usage)


async def _in_daemon_thread(work: Callable[[], object]) -> object:
    """Run `work` in a new thread.

    asyncio's own pool has fewer threads than a run has calls in flight, and a function that hangs
    there would keep the process from ending.
    """
    outcome: Future[object] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=run, name="judge-provider", daemon=True).start()
    return await asyncio.wrap_future(outcome)
