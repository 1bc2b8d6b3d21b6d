"""Set up how work is judged: the settings, the judges, the prompts and the stored replies."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, Field

from judge.atomic import write_text
from judge.config import Panelist, Settings
from judge.core.errors import InputError, StorageError
from judge.core.notices import Listener
from judge.core.odds import DEFAULT_THRESHOLD
from judge.evidence.walk import FileRules
from judge.grading.prepared import Grader
from judge.grading.prompts import Prompts
from judge.grading.replies import ReplyFormat
from judge.grading.votes import EscalatingGrader, VotingGrader
from judge.grading.written_grader import WrittenGrader
from judge.llm.cache import ReplyCache, default_folder
from judge.llm.calls import Usage
from judge.llm.client import Client, ReplyStore
from judge.llm.ledger import Account, Pricing
from judge.llm.local.download import released_name
from judge.llm.models import Key, Model, on_own_servers, resolve
from judge.llm.replay import Replay

FORMAT = 1
FILE_NAME = "_threshold.json"


@dataclass(frozen=True, kw_only=True)
class Judges:
    """The models that judge a run, and how many times each is asked."""

    panel: tuple[Model, ...]
    votes: int
    stronger: Model | None

    @classmethod
    def chosen_in(cls, settings: Settings, store: ReplyStore, prompts: Prompts) -> "Judges":
        """Return the judges in the settings. Raise `InputError` if one is invalid or repeated."""
        replay = store.replay
        own = Panelist(
            model=settings.model, base_url=settings.base_url, api_key_env=settings.api_key_env
        )

        def model_of(judge: Panelist, setting: bool | None) -> Model:
            chosen = setting if judge.probability is None else judge.probability
            model = _as_recorded(judge, chosen, settings, store)
            if chosen is not None or not model.probability or not model.can_write:
                return model
            # A prompt or a replay that the user made for written verdicts keeps working, unless
            # they ask for probabilities.
            writing = _as_recorded(judge, False, settings, store)
            is_unrecorded = model.identity not in replay.judges - {writing.identity}
            if prompts.edited_for_writing or (
                is_unrecorded and replay.keeps_written_verdicts(writing.identity)
            ):
                return writing
            return model

        others = on_own_servers(own, [*settings.panel, *filter(None, [settings.escalate])])
        members = others[: len(settings.panel)] or [own]
        panel = tuple(model_of(member, settings.probability) for member in members)
        if len({model.identity for model in panel}) < len(panel):
            raise InputError("The panel names a judge twice. To ask one again, set `votes`.")
        stronger = model_of(others[-1], None) if settings.escalate else None
        if stronger and _method_of(stronger) in map(_method_of, panel):
            raise InputError(f"{stronger} would only repeat itself. Escalate to another judge.")
        # A probability is the same each time, so asking again would only look like agreement.
        votes = 1 if all(model.probability for model in panel) else settings.votes
        return cls(panel=panel, votes=votes, stronger=stronger)

    @property
    def models(self) -> tuple[Model, ...]:
        """Every model that may be called: the panel, and then the stronger one."""
        return (*self.panel, self.stronger) if self.stronger else self.panel

    @property
    def name(self) -> str:
        """The judges' name in results. Results with different judge names are never mixed."""
        name = " + ".join(map(_name_of, self.panel))
        if self.votes > 1:
            name += f", {self.votes} votes"
        return f"{name}, escalating to {_with_version(self.stronger)}" if self.stronger else name

    @property
    def caveat(self) -> str | None:
        """The warning to print with these judges' scores, if there is one."""
        return next((model.caveat for model in self.panel if model.caveat), None)

    def api_keys(self) -> dict[Model, Key]:
        """Read every judge's API key, so that a missing one is found before money is spent."""
        return {model: model.api_key() for model in self.models}

    def announce_servers(self, settings: Settings, listener: Listener) -> None:
        """Warn of an unused `base_url`, and ask before an API key goes to an unexpected host."""
        if settings.base_url and all(m.base_url != settings.base_url for m in self.models):
            listener.warn(
                "`base_url` is not used, since each judge goes to its own provider. To send one "
                "elsewhere, give it a `base_url` of its own in the `panel`."
            )
        astray = {(model.key_going_astray(), model.host): model for model in self.models}
        for (variable, host), model in astray.items():
            if variable and not listener.confirm(_key_notice(variable, model)):
                raise InputError(f"Stopped, with nothing sent to {host}.")

    def grader(self, clients: Mapping[Model, Client], settings: Settings) -> Grader:
        """Build the grader that asks these judges, with their votes and escalation."""
        reply_format = ReplyFormat(partial=settings.partial, group=settings.group)

        def grader_for(model: Model, vote: int) -> Grader:
            if model.probability:
                from judge.grading.probability.probability_grader import ProbabilityGrader

                return ProbabilityGrader(
                    client=clients[model],
                    threshold=settings.threshold or DEFAULT_THRESHOLD,
                    reasons=settings.reasons,
                    max_reads=settings.max_reads,
                )
            return WrittenGrader(
                client=clients[model],
                format=reply_format,
                vote=vote,
                grouped=settings.group > 1,
                max_reads=settings.max_reads,
            )

        voters = [grader_for(model, vote + 1) for vote in range(self.votes) for model in self.panel]
        grader = voters[0]
        if len(voters) > 1:
            grader = VotingGrader(voters=voters, partial=settings.partial)
        if self.stronger:
            return EscalatingGrader(first=grader, stronger=grader_for(self.stronger, 1))
        return grader


def _as_recorded(
    judge: Panelist, probability: bool | None, settings: Settings, store: ReplyStore
) -> Model:
    """Return a judge's model, or its retired version 0.2 form if only that has stored replies."""
    model = resolve(judge.model_copy(update={"probability": probability}), settings)
    replay = store.replay
    if replay.recording or not model.source or judge.model.startswith("local:cascade"):
        return model
    earlier = replace(model, name=released_name(model.source), small_source="", is_retired=True)
    if earlier.name == model.name or model.identity in replay.judges:
        return model
    if earlier.identity in replay.judges:
        return earlier
    cache = store.cache if store.offline else None  # only offline runs depend on the cache
    if cache is None or cache.has_replies_of(str(model)):
        return model
    return earlier if cache.has_replies_of(str(earlier)) else model


def _key_notice(variable: str, model: Model) -> str:
    notice = f"The key in {variable} will be sent to {model.host}"
    if not model.traits.borrowed_key:
        return f"{notice}. If that is meant, set `api_key_env: {variable}` in the config."
    return (
        f"{notice}, with any other OPENAI_ headers. To keep them back, put that server's key in "
        f"{model.traits.key_variables[0]}, or `none` if it takes none."
    )


def _name_of(model: Model) -> str:
    name = (
        f"{_with_version(model)} ({model.effort} effort)" if model.effort else _with_version(model)
    )
    return f"{name} by probability" if model.probability else name


def _with_version(model: Model) -> str:
    return f"{model} (version {model.plugin.version})" if model.plugin.version else str(model)


def _method_of(model: Model) -> tuple[str, bool]:
    """Return (model identity, whether it uses probabilities). Equal pairs mean the same judge."""
    return model.identity, model.probability


class _Versioned(BaseModel):
    format: int


class SavedThreshold(BaseModel):
    """The contents of _threshold.json."""

    format: int = FORMAT
    judge: str
    """The judge that it was fitted for. No other judge uses it."""
    threshold: float = Field(gt=0, lt=1)
    labels: int


def read_threshold(home: Path) -> SavedThreshold | None:
    """Read the threshold that is saved in a run's folder, or return None if there is none."""
    path = home / FILE_NAME
    if not path.is_file():
        return None
    try:
        data = path.read_bytes().removeprefix(BOM_UTF8)
        if _Versioned.model_validate_json(data).format <= FORMAT:
            return SavedThreshold.model_validate_json(data)
    except (OSError, ValueError):
        raise InputError(
            f"{path} can't be read as a saved threshold. Delete it, or write it again with "
            "`judge calibrate --save`."
        ) from None
    raise InputError(f"{path} was saved by a newer judge. Upgrade to read it.")


def write_threshold(home: Path, saved: SavedThreshold) -> Path:
    """Save a threshold in a run's folder, and return the file's path."""
    write_text(home / FILE_NAME, saved.model_dump_json(indent=2) + "\n")
    return home / FILE_NAME


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Everything that grading needs, apart from the submissions and a way to send calls."""

    settings: Settings
    judges: Judges
    prompts: Prompts
    rules: FileRules
    store: ReplyStore
    pricing: Mapping[Model, Pricing]

    @classmethod
    def open(
        cls,
        settings: Settings,
        *,
        prompts: Path | None,
        replay: Replay,
        offline: bool,
        cache: bool = True,
        batch_prices: bool = False,
        saved: SavedThreshold | None = None,
    ) -> "Setup":
        """Choose the judges, load the prompts and open the cache. Call `close` afterwards."""
        if prompts and not prompts.is_dir():
            raise InputError(f"{prompts}: no such folder. Check `prompts` in the config.")
        templates = Prompts(prompts, partial=settings.partial)
        store = ReplyStore(
            cache=_open_cache(settings) if cache else None, replay=replay, offline=offline
        )
        try:
            judges = Judges.chosen_in(settings, store, templates)
            pricing = {model: _pricing(model, settings, batch_prices) for model in judges.models}
        except BaseException:
            store.close()
            raise
        if saved and saved.judge == judges.name and settings.threshold is None:
            settings = settings.model_copy(update={"threshold": saved.threshold})
        return cls(
            settings=settings,
            judges=judges,
            prompts=templates,
            rules=FileRules(
                ignore=settings.ignore,
                allow_secrets=settings.allow_secrets,
                transcripts=settings.transcripts,
                key_variables=tuple(model.api_key_env for model in judges.models),
                images=any(model.images for model in judges.models),
                longest_image_side=min(m.traits.longest_image_side for m in judges.models),
            ),
            pricing=pricing,
            store=store,
        )

    @property
    def cache_folder(self) -> Path:
        """The folder that holds cached replies and the notes on batch jobs."""
        return self.settings.cache_dir or default_folder()

    def batch_pricing(self, model: Model) -> Pricing:
        """Return a model's prices in a batch job, however this run sends its own calls."""
        return Pricing(model, self.settings.prices, batch=True)

    def new_accounts(self) -> dict[Model, Account]:
        """Return an empty account for each judge."""
        return {model: Account() for model in self.judges.models}

    def close(self) -> None:
        """Close the cache."""
        self.store.close()


def _pricing(model: Model, settings: Settings, batch: bool) -> Pricing:
    pricing = Pricing(model, settings.prices, batch=batch)
    if settings.max_cost is not None and pricing.cost(Usage()) is None:
        raise InputError(
            f"--max-cost needs a price for {model}, and none is known. Give one in "
            "config.yaml, in US dollars per million tokens:\n  judge:\n    prices:\n"
            f'      "{model.name}": {{input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}}'
        )
    return pricing


def _open_cache(settings: Settings) -> ReplyCache:
    try:
        return ReplyCache(settings.cache_dir or default_folder())
    except StorageError as error:
        raise InputError(str(error)) from None


def about_probability(setup: Setup, saved: SavedThreshold | None) -> Iterator[str]:
    """Yield messages that say which settings and files a probability judge uses or ignores."""
    settings, judges = setup.settings, setup.judges
    for model in judges.panel:
        if model.is_retired:
            yield "The stored replies are an earlier embedded judge's. --record asks today's."
        if model.traits.by_probability and not model.probability and settings.probability is None:
            kept = ", ".join(setup.prompts.edited_for_writing) or "replay"
            yield (
                f"Your {kept} is for written verdicts, so the embedded judge goes on writing "
                "them. It judges better with --probability."
            )
    if not any(model.probability for model in judges.models):
        if settings.threshold is not None:
            yield "`threshold` is not used, since no judge here goes by probability."
        return
    if saved and saved.judge != judges.name:
        yield f"{FILE_NAME} is not used, since it was fitted for {saved.judge}."
    elif saved and saved.threshold != settings.threshold:
        yield f"{FILE_NAME} is not used, since `threshold` is set."
    elif saved:
        yield f"Threshold: {saved.threshold}, from {FILE_NAME}."
    if judges.votes < settings.votes:
        yield "`votes` is not used: a probability is the same each time. --no-probability votes."
    if all(model.probability for model in judges.models):
        if settings.group > 1:
            yield "`group` is not used: a probability is for one criterion."
        if unused := setup.prompts.edited_for_writing:
            yield (
                f"Your {', '.join(unused)} is not used by a probability judge. Edit "
                "judge-probability-files.md, or use --no-probability."
            )
