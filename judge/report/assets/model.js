// The embedded results as objects, and what a verdict means in words.

const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const keyOf = (...names) => JSON.stringify(names);
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The results on show. A review amends them after each answer. */
let run;

/** What a review adds to the report; see review-*.js. */
const hooks = { controls: null, loadFiles: null, leaveControls: null, catchUp: null };

/** Views by name. Each takes the link's parameters and returns {title, content, shown?}. */
const views = new Map();

function readRun(data) {
  const submissions = data.submissions.map(([agent, scenario, trial, low, high], number) => (
    { agent, scenario, trial, low, high, number }
  ));
  const verdicts = data.verdicts.map((row, number) => readVerdict(data, submissions, row, number));
  const scenarios = new Map();
  const byScenario = groupBy(verdicts, (v) => v.scenario);
  for (const name of [...byScenario.keys()].sort(naturally)) {
    const criteria = groupBy(byScenario.get(name), (v) => v.criterion);
    for (const own of criteria.values()) {
      const disagree = agentsDisagree(own);
      for (const v of own) v.disagree = disagree;
    }
    scenarios.set(name, { name, criteria, verdicts: byScenario.get(name), scores: new Map() });
  }
  for (const [agent, scenario, low, high] of data.scenario_scores) {
    scenarios.get(scenario).scores.set(agent, { low, high });
  }
  const agents = data.leaderboard.map((row) => row.agent);
  const hasTrials = submissions.some((submission) => submission.trial !== 1);
  const changes = data.changes.toSorted((a, b) => b[4] - a[4]);
  return { ...data, changes, agents, scenarios, submissions, verdicts, hasTrials };
}

function readVerdict(data, submissions, row, number) {
  const [place, which, verdict, status, credit, explanation, quotes, rare] = row;
  const [criterion, description, category, weight, title = criterion] = data.criteria[which];
  const submission = submissions[place];
  const { agent, scenario, trial } = submission;
  return {
    number, submission, agent, scenario, trial, criterion, title, description, category, weight,
    verdict, status, credit, explanation, flags: [], votes: [], decided_by: "model", ...rare,
    quotes: quotes.map(([file, line, quote, verified, found, bySearch]) => (
      { file, line, quote, verified, bySearch, passage: found ?? quote }
    )),
    left_out: data.left_out[rare.left_out ?? 0],
  };
}

/** By each agent's mean over its trials. What is unresolved neither agrees nor disagrees. */
function agentsDisagree(verdicts) {
  const byAgent = groupBy(verdicts.filter((v) => v.status === "scored"), (v) => v.agent);
  const mean = (own) => own.reduce((sum, v) => sum + v.credit, 0) / own.length;
  return new Set([...byAgent.values()].map(mean)).size > 1;
}

function findVerdict({ agent, scenario, trial = 1, criterion }) {
  const own = run.scenarios.get(scenario)?.criteria.get(criterion);
  return own?.find((v) => v.agent === agent && v.trial === Number(trial));
}

/** What a criterion's title leaves out: the rest of a long name, and its description. */
const wordingOf = (v) => [...new Set([v.criterion, v.description])]
  .filter((text) => text && text !== v.title).join("\n");

const namesOf = ({ agent, scenario, trial, criterion }) => ({ agent, scenario, trial, criterion });
const verdictLink = (v) => link("verdict", namesOf(v));
const scenarioLink = (name, more) => link("scenario", { name, ...more });
const who = (v) => (run.hasTrials ? `${v.agent}, trial ${v.trial}` : v.agent);

const isUnresolved = (v) => v.status === "error" || v.status === "cannot_assess";
const isMissing = (v) => v.flags.includes("missing_submission");
const lostPoints = (v) => v.status === "scored" && (v.weight < 0 ? v.credit > 0 : v.credit < 1);

const FILTERS = new Map([
  ["", ["All", () => true]],
  ["failed", ["Failed", lostPoints]],
  ["unresolved", ["Unresolved", isUnresolved]],
  ["flagged", ["Flagged", (v) => v.flags.length > 0]],
  ["disagree", ["Agents disagree", (v) => v.disagree]],
  ["labelled", ["Labelled", (v) => v.decided_by === "person"]],
]);

/** A test for verdicts that hold every word of the search. */
function searchFor(text = "") {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (v) => (v.searched ??= [
    v.agent, v.scenario, v.criterion, v.description, v.category, v.explanation, v.error, v.note,
    ...v.quotes.flatMap((quote) => [quote.file, quote.quote]),
  ].join("\n").toLowerCase());
  return (v) => words.every((word) => textOf(v).includes(word));
}

const ANSWERS = new Map([
  ["pass", ["good", "Pass"]],
  ["partial", ["half", "Partial"]],
  ["fail", ["bad", "Fail"]],
  ["not_applicable", ["none", "Not applicable"]],
  ["cannot_assess", ["open", "Can't assess"]],
  [null, ["error", "Error"]],
]);

// Meeting a criterion with a negative weight costs points, so there a pass is the bad outcome.
const PENALTIES = new Map([
  ["pass", ["bad", "Penalty"]],
  ["partial", ["half", "Half penalty"]],
  ["fail", ["good", "No penalty"]],
]);

const meaning = (answer, weight) => (weight < 0 && PENALTIES.get(answer)) || ANSWERS.get(answer);

function answerChip(answer, weight) {
  const [tone, word] = meaning(answer, weight);
  return h(`span.chip.${tone}`, icon(tone), word);
}

function chip(v) {
  const main = isMissing(v) ? h("span.chip.open", icon("open"), "Missing") : null;
  const uncounted = v.unproven && !v.overruled && !v.credit;
  return h("span.marks",
    main ?? (uncounted ? h("span.chip.open", icon("open"), "Unproven") : null) ?? answerChip(v.verdict, v.weight),
    v.decided_by === "person" && icon("person", "Decided by a person"),
    v.flags.length > 0 && !main && icon("flag", "Flagged"));
}

function worth(weight) {
  const size = `${tidy(Math.abs(weight))} ${Math.abs(weight) === 1 ? "point" : "points"}`;
  return weight < 0 ? `Penalty of ${size}` : size;
}

const caveatNote = () => run.caveat && h("p.footnote", run.caveat);

const FLAGS = new Map(Object.entries({
  unverified_quote: "A quote was not found, or the credit has no real quote from the agent's work.",
  nothing_to_quote: "The credit rests on something that can't be quoted: an absence, an image or a file's name.",
  asked_again: "The judge was asked a second time, because its first quotes were not found.",
  addresses_judge: "The submission has text that seems to address the judge.",
  disagreement: "The votes on this verdict disagree.",
  unsure: "The judge is unsure: its probability is close to giving another verdict.",
  escalated: "This verdict was doubtful, so it went to a stronger judge.",
  refused: "The judge refused to answer.",
  partly_read: "The judge read only part of the submission.",
  read_in_parts: "The submission was too long for one call. All of it was read, but no call saw the whole.",
  empty_submission: "The submission is empty.",
  missing_submission: "This agent has no submission for the scenario.",
  stale_label: "A person labelled this, but the criterion or files have changed since, "
    + "so the label is not used.",
}));

const flagInWords = (flag) => FLAGS.get(flag) ?? flag.replaceAll("_", " ");
