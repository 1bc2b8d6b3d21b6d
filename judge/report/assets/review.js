// What `judge review` adds: two queues to step through, and controls that save a label.

const QUEUES = new Map([["doubtful", "Most doubtful"], ["random", "Random sample"]]);
const LABEL_KEYS = [["p", "pass"], ["h", "partial"], ["f", "fail"], ["x", "not_applicable"]];

const orders = new Map();
const drafts = new Map();
let isSaving = false;
let lastFiles = {};
let statusTimer;

async function ask(path, parameters, options) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`${path}?${new URLSearchParams({ token, ...parameters })}`, options)
    .catch(() => { throw new Error("The review has ended. Run judge review again."); });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

hooks.loadFiles = async (v) => {
  const { agent, scenario, trial } = v;
  const key = keyOf(agent, scenario, trial, run.review.hashes[v.number]);
  if (lastFiles.key === key) return lastFiles.held;
  const held = await ask("/files", { agent, scenario, trial });
  lastFiles = { key, held };
  return held;
};

function say(text, { stays = false, failed = false } = {}) {
  const status = fill(document.getElementById("status"), text);
  status.className = failed ? "failed" : "";
  clearTimeout(statusTimer);
  if (!stays && !failed) statusTimer = setTimeout(() => fill(status), 4000);
}

function labelOf(v) {
  run.labels ??= new Map(run.review.labels.map(([number, queue, note, stale]) => (
    [number, { queue, note, stale }]
  )));
  return run.labels.get(v.number);
}

/** A label given for being doubtful does not answer the random queue, which asks again. */
function isAnswered(v, queue) {
  const label = labelOf(v);
  return Boolean(label) && !label.stale && (queue !== "random" || label.queue === "random");
}

/** Fixed when first opened, so that nothing moves while a person works through it. */
function verdictsIn(queue) {
  if (!orders.has(queue)) {
    orders.set(queue, run.review.queues[queue].map((number) => namesOf(run.verdicts[number])));
  }
  return orders.get(queue).map(findVerdict).filter(Boolean);
}

/** At once, not on the hashchange event, so that a quick key can't land on the verdict before. */
function go(href) {
  history.pushState(null, "", href);
  render();
}

async function fetchRun() {
  run = readRun(await ask("/data", {}));
}

/** A save brings only what the labelling views show. The others fetch the rest when opened. */
async function takeChange(v, change) {
  if (change.revision !== run.revision + 1) return fetchRun(); // someone else has written too
  const { revision, leaderboard, calibration, label, verdict } = change;
  labelOf(v);
  if (label) run.labels.set(v.number, label);
  else run.labels.delete(v.number);
  Object.assign(v, verdict);
  Object.assign(run, { revision, leaderboard, calibration, isBehind: true });
}

hooks.catchUp = (view) => run.isBehind && !["review", "verdict"].includes(view)
  && fetchRun().catch((error) => say(error.message, { failed: true }));

async function saveLabel(v, verdict, note, queue, next) {
  if (isSaving) return;
  isSaving = true;
  say("Saving…", { stays: true });
  const from = location.hash;
  const scoreNow = () => {
    const row = run.leaderboard.find(({ agent }) => agent === v.agent);
    return span(row.score_min, row.score_max);
  };
  try {
    const before = scoreNow();
    const hash = run.review.hashes[v.number];
    await takeChange(v, await ask("/label", {}, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...namesOf(v), hash, verdict, note, queue }),
    }));
    drafts.delete(verdictLink(v));
    const change = before === scoreNow() ? `stays at ${before}` : `${before} → ${scoreNow()}`;
    say(`${verdict ? "Saved" : "Label removed"}. ${v.agent} ${change}`);
    if (next && location.hash === from) go(next);
    else render();
  } catch (error) {
    say(error.message, { failed: true });
  } finally {
    isSaving = false;
  }
}

/** `steps` has links to the verdicts before and after this one, where it is in a queue. */
function labelControls(v, queue = "doubtful", steps = null) {
  if (isMissing(v)) return null;
  const answered = isAnswered(v, queue);
  const note = h("textarea", {
    rows: 1, maxlength: run.review.longest_note, placeholder: "Note (N)", "aria-label": "Note",
    oninput: () => drafts.set(verdictLink(v), note.value),
    onkeydown(event) {
      const isDone = event.key === "Enter" && !event.shiftKey && !event.isComposing;
      if (!isDone && event.key !== "Escape") return;
      event.preventDefault();
      event.stopPropagation();
      main.focus({ preventScroll: true });
      if (isDone && answered) saveLabel(v, v.verdict, note.value, queue);
    },
  });
  note.value = drafts.get(verdictLink(v)) ?? labelOf(v)?.note ?? "";

  const actions = new Map([["n", () => note.focus()]]);
  const button = (key, shown, text, action, properties) => {
    if (action) actions.set(key, action);
    return h("button",
      { type: "button", onclick: action, disabled: !action, "aria-keyshortcuts": key, ...properties },
      text, h("kbd", { "aria-hidden": "true" }, shown));
  };
  // The random queue stays put, to show what the judge said.
  const onward = queue === "doubtful" && steps?.nextOpen;
  const answers = LABEL_KEYS.map(([key, answer]) => {
    const [tone, word] = meaning(answer, v.weight);
    return button(key, key.toUpperCase(), h(`span.chip.${tone}`, icon(tone), word),
      () => saveLabel(v, answer, note.value, queue, onward),
      { "aria-pressed": String(answered && v.verdict === answer) });
  });
  const canRemove = answered || (labelOf(v) && queue !== "random");
  const moves = [
    steps && button("ArrowLeft", "←", "Back", steps.back && (() => go(steps.back))),
    steps && button("ArrowRight", "→", answered ? "Next" : "Skip", () => go(steps.next)),
    canRemove && button("u", "U", "Remove label", () => saveLabel(v, null, "", queue)),
  ];
  const scrolls = new Map([["j", 120], ["k", -120]]);
  hooks.onKey = (event) => {
    if (scrolls.has(event.key)) document.querySelector(".text")?.scrollBy(0, scrolls.get(event.key));
    const action = actions.get(event.key.length === 1 ? event.key.toLowerCase() : event.key);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat && !isSaving) action();
  };
  return h("div.card.part.controls",
    h("h2", v.weight < 0 ? "Your verdict: does the penalty apply?" : "Your verdict"),
    h("div.answers", answers), note, moves.some(Boolean) && h("div.moves", moves));
}

hooks.controls = labelControls;

function progress() {
  const needed = new Map(run.review.needed);
  const drawn = groupBy(run.verdicts.filter((v) => isAnswered(v, "random")), (v) => v.agent);
  const corrected = new Map(run.calibration?.agents.map((a) => [a.agent, a]));
  const draw = ({ agent, score_min: low, score_max: high }) => {
    const [has, needs] = [drawn.get(agent)?.length ?? 0, needed.get(agent)];
    const found = corrected.get(agent);
    return h("tr",
      h("th", { scope: "row" }, agent),
      h("td", span(low, high)),
      h("td", h("progress", { value: has, max: needs, "aria-hidden": "true" }),
        has < needs ? `${has} of ${needs}` : `${has}, enough`),
      h("td", { title: found && `95% interval ${span(found.ci_low, found.ci_high)}` },
        figure(found?.corrected ?? null)));
  };
  const board = table("table.progress", ["Agent", "Score", "Random labels", "Corrected"]);
  const rows = run.leaderboard.filter(({ agent }) => needed.has(agent));
  return h("div.standing",
    board, paged("progress", board.tBodies[0], rows, draw, 12), caveatNote());
}

views.set("review", ({ queue = "doubtful", at }) => {
  if (!QUEUES.has(queue)) return null;
  const verdicts = verdictsIn(queue);
  const firstOpen = (from) => {
    const found = verdicts.findIndex((v, index) => index >= from && !isAnswered(v, queue));
    return found < 0 ? verdicts.length : found;
  };
  const to = (index) => link("review", { queue, at: index + 1 });
  const index = /^[1-9]\d*$/.test(at) ? Math.min(at - 1, verdicts.length) : firstOpen(0);
  if (!at) history.replaceState(history.state, "", to(index));
  const done = verdicts.filter((v) => isAnswered(v, queue)).length;
  const bar = h("div.toolbar.queue",
    tabs("Queue", [...QUEUES].map(([name, text]) => (
      [text, link("review", { queue: name }), name === queue]
    ))),
    h("span.muted", `${count(done)} of ${count(verdicts.length)} answered`));

  const v = verdicts[index];
  if (!v) {
    hooks.onKey = (event) => event.key === "ArrowLeft" && go(to(index - 1));
    const ending = h("div.title", h("h1", "That is the end of this queue"), h("p.about",
      done < verdicts.length && [h("a", { href: to(firstOpen(0)) }, "Go to the first you skipped"), " · "],
      h("a", { href: link("") }, "See the scores")));
    return { title: "Review", content: h("div.ending", bar, ending, progress()) };
  }
  const blind = queue === "random" && !isAnswered(v, queue);
  const steps = {
    back: index > 0 && to(index - 1), next: to(index + 1), nextOpen: to(firstOpen(index + 1)),
  };
  const scenario = blind ? v.scenario : h("a", { href: scenarioLink(v.scenario) }, v.scenario);
  return {
    title: "Review",
    ...besideFiles(v, { blind, openTask: blind }, (task) => [
      bar,
      h("div", h("p.eyebrow", `No. ${count(index + 1)} · `, scenario), criterionOf(v)),
      labelControls(v, queue, steps),
      blind
        ? h("p.withheld", "The agent's name and the judge's verdict are hidden until you answer. "
          + "Skipping the hard ones would bias the sample.")
        : grounds(v),
      task,
      progress(),
    ]),
  };
});
