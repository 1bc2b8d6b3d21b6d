"""The `score` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from judge.cli import flags
from judge.cli.console import ConsoleListener, ExitCode, print_estimate, print_json
from judge.core.text import one_line

if TYPE_CHECKING:
    from judge.api.score_one import ScoredOutput


@flags.takes("config", "base", *flags.JUDGE_FLAGS, *flags.CALL_FLAGS)
def score(
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The work: one file, or one folder.")],
    rubric: Annotated[
        Path, Option(metavar="FILE", help="A rubric, or the folder of a scenario or Harbor task.")
    ],
    task: Annotated[
        Path | None, Option(metavar="FILE", help="What was asked. Default: the rubric's task.")
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="PATH", help="A good answer to compare with.")
    ] = None,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="The agent's log.")] = None,
    reward_file: Annotated[
        Path | None, Option(metavar="PATH", help="Write the score there, from 0 to 1.")
    ] = None,
    dry_run: flags.DryRun = False,
    yes: flags.Yes = False,
    json: flags.Json = False,
    **options: Any,
) -> None:
    """Score one file or folder, and explain the score."""
    from judge.api import score_one

    with ConsoleListener(yes=yes) as listener:
        options.update(task=task, reference=reference, transcript=transcript, listener=listener)
        if dry_run:
            estimate = score_one.score(output, rubric, dry_run=True, **options)
            return print_estimate(estimate, as_json=json)
        found = score_one.score(output, rubric, dry_run=False, reward_file=reward_file, **options)
        if reward_file and found.reward is None:
            cause = "some verdicts are errors" if found.errors else "there is no score"
            listener.warn(f"No reward was written, since {cause}.")
    if json:
        print_json(_as_json(found))
    else:
        kept = flags.to_keep(options)
        if found.metric == "pass_rate":  # a rubric can set this for `score`, but not for `batch`
            kept["metric"] = found.metric
        following = flags.next_command("batch", "RUN", rubrics=rubric, **kept)
        _print_score(found, reward_file, following)
    if found.errors or (reward_file and found.reward is None):
        raise Exit(ExitCode.UNRESOLVED)


def _as_json(found: "ScoredOutput") -> dict[str, Any]:
    from pydantic import TypeAdapter

    fields = TypeAdapter(type(found)).dump_python(found, mode="json", exclude={"id"})
    return {"score": found.score, "reward": found.reward, "errors": found.errors, **fields}


def _print_score(found: "ScoredOutput", reward_file: Path | None, following: str) -> None:
    from judge.report.figures import dollars
    from judge.report.terminal import Screen

    screen, calls = Screen(), found.calls
    headline, _, reasons = found.explain().partition("\n")
    screen.say((headline, "bold"))
    screen.say(reasons)
    screen.say()
    bill = f"{calls.sent:,} sent, {calls.cached:,} cached; cost {dollars(found.cost_usd)}"
    screen.say((f"Judged by {found.judge}. Calls: {bill}.", "dim"))
    if reward_file and found.reward is not None:
        worst = "" if found.score is not None else ", with unresolved verdicts at their worst"
        screen.say(f"Wrote the reward {found.reward:g} to {one_line(str(reward_file))}{worst}.")
    if found.errors:
        screen.say("Run the command again to ask for the missing verdicts.")
    elif not reward_file:
        screen.say(f"To score many and compare them: {following}")
