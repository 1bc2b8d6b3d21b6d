// The embedded results as objects. Figures come from Python as text, and are only shown here.

const keyOf = (...names) => JSON.stringify(names);
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The results that are shown. An extension may amend them. */
let run;

/** The hooks through which an extension's scripts add to the report. */
const hooks = { controls: null, loadFiles: null, leaveControls: null, catchUp: null };

/**
 * Views by name. Each takes the link's parameters, and returns {title, content, shown?} or a
 * promise of it.
 */
const views = new Map();

const NONE = Object.freeze([]);

function readRun(data) {
  const submissions = data.submissions.map(([agent, scenario, trial, score, beforeFloor, passed], number) => (
    { agent, scenario, trial, score: readScore(score), beforeFloor, passed, number }
  ));
  const verdicts = data.verdicts.map((row, number) => readVerdict(data, submissions, row, number));
  const scenarios = new Map();
  const byScenario = Map.groupBy(verdicts, (v) => v.scenario);
  for (const name of [...byScenario.keys()].sort(naturally)) {
    const criteria = Map.groupBy(byScenario.get(name), (v) => v.criterion);
    for (const own of criteria.values()) {
      if (agentsDisagree(own)) for (const v of own) v.disagree = true;
    }
    scenarios.set(name, { name, criteria, verdicts: byScenario.get(name), scores: new Map(), branches: new Map() });
  }
  for (const [{ agent, scenario, trial, criterion }, people] of data.people) {
    const own = scenarios.get(scenario).criteria.get(criterion);
    own.find((v) => v.agent === agent && v.trial === trial).people = people;
  }
  for (const [agent, scenario, score] of data.scenario_scores) {
    scenarios.get(scenario).scores.set(agent, readScore(score));
  }
  readBranches(data.branches, scenarios);
  const takeGrounds = (rows, first) => rows.map((row, at) => Object.assign(verdicts[first + at], row));
  return {
    ...data, scenarios, submissions, verdicts,
    agents: data.leaderboard.map((row) => row.agent),
    hasTrials: submissions.some((submission) => submission.trial !== 1),
    sorted: new Map(),
    readGrounds: piecewise("grounds", data.grounds, takeGrounds),
    readLifts: piecewise("lifts", data.lifts),
  };
}

function readScore(row) {
  const [low, isRange, text, whole] = row ?? [null, false, "–", "–"];
  return { low, isRange, text, whole };
}

function readVerdict(data, submissions, [place, which, outcome, tags, omitted], number) {
  const [criterion, description, category, weight, points, rare = {}] = data.criteria[which];
  const { title = criterion, levels, negate, required, branch } = rare;
  const { verdict, status, credit, flags, decided_by, unproven, overruled, cause } = data.outcomes[outcome];
  const submission = submissions[place];
  const { agent, scenario, trial } = submission;
  return {
    number, submission, agent, scenario, trial, criterion, title, description, category, weight, points,
    negate, required, branch,
    levels, verdict, status, credit, flags, decided_by, unproven, overruled, cause, disagree: false,
    tags: data.tag_lists[tags], left_out: data.left_out[omitted], people: NONE,
    earned: "", explanation: "", evidence: NONE, votes: NONE, searched: null, // see withGrounds
  };
}

/** Computes a value once and keeps it, since a pass over a large run is slow. */
function once(key, sort) {
  if (!run.sorted.has(key)) run.sorted.set(key, sort());
  return run.sorted.get(key);
}

/** Loads the verdicts' explanations, quotes and votes. The result may be a promise. */
const withGrounds = (verdicts) => allOf(verdicts.map((v) => run.readGrounds(v.number)));

const quotesOf = (v) => v.evidence.map(([file, line, quote, verified, found, bySearch, ownLine, isRemoved]) => (
  { file, line, quote, verified, bySearch, ownLine, isRemoved, passage: found ?? quote }
));

/** Returns whether the agents' mean credits differ. Unresolved verdicts are left out. */
function agentsDisagree(verdicts) {
  const scored = verdicts.filter((v) => v.status === "scored");
  if (scored.every((v) => v.credit === scored[0].credit)) return false;
  const mean = (own) => own.reduce((sum, v) => sum + v.credit, 0) / own.length;
  return new Set([...Map.groupBy(scored, (v) => v.agent).values()].map(mean)).size > 1;
}

/** Returns the verdicts on one criterion of one scenario, in the leaderboard's order. */
function verdictsOn({ scenario, criterion }) {
  const own = run.scenarios.get(scenario)?.criteria.get(criterion) ?? [];
  return own.toSorted((a, b) => run.agents.indexOf(a.agent) - run.agents.indexOf(b.agent));
}

function findVerdict({ agent, scenario, trial = 1, criterion }) {
  const own = run.scenarios.get(scenario)?.criteria.get(criterion);
  return own?.find((v) => v.agent === agent && v.trial === Number(trial));
}

const isUnresolved = (v) => v.status === "error" || v.status === "cannot_assess";
const isMissing = (v) => v.flags.includes("missing_submission");
const isTied = (v) => v.flags.includes("people_disagree");
const isFlagged = (v) => v.flags.length > 0 && !isMissing(v);
const isFault = (v) => v.weight < 0 || v.negate;
const lostPoints = (v) => v.status === "scored" && (isFault(v) ? v.credit > 0 : v.credit < 1);
