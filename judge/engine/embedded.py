"""Tell the user what the embedded judge is about to take, and fetch it if they agree."""

from judge.core.errors import InputError
from judge.core.listener import Listener
from judge.core.text import duration, plural
from judge.engine.forecast import Forecasts
from judge.llm.local import weights
from judge.llm.models import Model

LONG_RUN_SECONDS = 120


def prepare_embedded(forecasts: Forecasts, listener: Listener, *, fetch: bool) -> None:
    needed = {m: f.calls for m, f in forecasts.most.items() if m.is_local and f.calls}
    if not needed:
        return
    weights.require_extra()
    absent = [model for model in needed if not weights.is_ready(model.source)]
    if absent or forecasts.local_seconds > LONG_RUN_SECONDS:
        how_long = (
            f"{plural(sum(needed.values()), 'call')} may take about "
            f"{duration(forecasts.local_seconds)} on two cores, and 4 GB of memory."
        )
        _confirm([*map(_download_notice, absent), how_long], next(iter(needed)), listener)
    if fetch:  # else Ray's nodes each fetch their own
        for model in absent:
            listener.note(f"Fetching and preparing {model}...")
            weights.prepare(model.source)


def confirm_embedded(model: Model, listener: Listener) -> None:
    """Before the first call, where there is no telling how many will follow."""
    weights.require_extra()
    if not weights.is_ready(model.source):
        _confirm([_download_notice(model)], model, listener)


def _download_notice(model: Model) -> str:
    size = weights.download_size(model.source)
    amount = f"{size / 1e9:.1f} GB" if size else "its weights (size unknown)"
    return f"First use of {model} downloads {amount} from Hugging Face and prepares it."


def _confirm(lines: list[str], model: Model, listener: Listener) -> None:
    if not listener.confirm("\n".join(filter(None, [*lines, model.traits.caveat]))):
        raise InputError("Stopped, with nothing fetched or judged.")
