"""Get a run's themes: the saved ones if they are up to date, or else ones grouped by words."""

from collections.abc import Sequence

from judge.features.why.losses import losses_in
from judge.features.why.themes import AgentThemes, Themes, count_themes, results_hash
from judge.results.folder import ResultsFolder
from judge.results.run_results import Results


def saved_themes(results: Results) -> dict[str, AgentThemes]:
    """Map each agent to the themes that `judge why` saved. Empty if the results have changed."""
    saved = ResultsFolder(results.folder).read_finding("themes.json", Themes)
    if saved is None or saved.results_hash != results_hash(results):
        return {}
    return {one.agent: one for one in saved.agents}


def themes_by_words(results: Results, agents: Sequence[str]) -> list[AgentThemes]:
    """Return these agents' themes, found from the criteria's words without a model.

    The themes are found in all agents' losses, so that the agents can be compared on them.
    """
    from judge.features.why.by_words import titles_by_words

    losses = losses_in(results.scored)
    every = [loss for own in losses.by_agent.values() for loss in own if not loss.is_empty]
    found = titles_by_words(every, losses.wordings)
    titles = dict(zip((loss.key for loss in every), found, strict=True))
    return [count_themes(results, losses, agent, titles, None) for agent in agents]


def current_themes(results: Results) -> list[AgentThemes]:
    """Return every agent's themes, in the leaderboard's order. This calls no model."""
    agents, found = [row.agent for row in results.summary.agents], saved_themes(results)
    if lacking := [agent for agent in agents if agent not in found]:
        found |= {one.agent: one for one in themes_by_words(results, lacking)}
    return [found[agent] for agent in agents]
