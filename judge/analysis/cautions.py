"""Why a run's scores may not compare, in words. Every command that shows them says these."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from judge.analysis.tables import Standings
from judge.core.text import some_of
from judge.store.summary import Unlike

_CAUSES = {"rubric": "another rubric", "prompts": "other prompts"}


def about_unlike(unlike: Iterable[Unlike]) -> Iterator[str]:
    places = defaultdict(list)
    for kept in unlike:
        causes = (_CAUSES.get(key, f"another `{key}` setting") for key in kept.judged_with)
        places[" and ".join(causes)].append(f"{kept.agent}/{kept.scenario}")
    for cause, names in places.items():
        yield (
            f"Some results were kept from a run with {cause}, so their scores don't compare with "
            f"the rest: {some_of(names)}. Run `judge batch` without --agent or --scenario."
        )


def about_dodged(standings: Standings) -> Iterator[str]:
    dodged = {name[:2] for name, tally in standings.tallies.items() if tally.dodged}
    if dodged:
        names = [f"{agent}/{scenario}" for agent, scenario in sorted(dodged)]
        yield (
            "Unresolved, since every point is not applicable while other agents have a score for "
            f"the scenario: {some_of(names)}. `judge show` gives the reasons."
        )
