"""Tell the user what the embedded judge is about to take, and fetch it if they agree."""

from judge.core.errors import InputError
from judge.core.listener import Listener
from judge.core.text import duration, plural
from judge.core.verdict import WEAK_JUDGE
from judge.engine.forecast import Forecasts
from judge.llm.local import weights

LONG_RUN_SECONDS = 120


def prepare_embedded(forecasts: Forecasts, listener: Listener, *, fetch: bool) -> None:
    needed = {m: f.calls for m, f in forecasts.most.items() if m.is_local and f.calls}
    if not needed:
        return
    weights.require_extra()
    absent = [model for model in needed if not weights.is_ready(model.source)]
    lines = []
    for model in absent:
        size = weights.download_size(model.source)
        amount = f"{size / 1e9:.1f} GB" if size else "its weights (size unknown)"
        lines.append(f"First use of {model} downloads {amount} from Hugging Face and prepares it.")
    lines.append(
        f"{plural(sum(needed.values()), 'call')} may take about "
        f"{duration(forecasts.local_seconds)} on two cores, and 4 GB of memory."
    )
    worth_asking = absent or forecasts.local_seconds > LONG_RUN_SECONDS
    if worth_asking and not listener.confirm("\n".join([*lines, WEAK_JUDGE])):
        raise InputError("Stopped, with nothing fetched or judged.")
    for model in absent if fetch else ():  # Ray's nodes each fetch their own
        listener.note(f"Fetching and preparing {model}...")
        weights.prepare(model.source)
