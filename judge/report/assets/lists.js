// Many verdicts at once: a scenario's criteria side by side, and the list of all of them.

const MOST_COLUMNS_WITH_REASONS = 4;

/** Filters and a search box over `verdicts`. `draw` gets the ones that pass both. */
function filtered(verdicts, draw, ...controls) {
  const filters = h("div");
  const body = h("div");
  const update = () => {
    const { show = "", q } = route().parameters;
    const found = verdicts.filter(searchFor(q));
    const options = [...FILTERS]
      .map(([name, [text, test]]) => (
        [text, amended({ show: name }), name === show, found.filter(test).length]
      ))
      .filter(([text, , current, number]) => text !== "Labelled" || current || number);
    const chosen = found.filter((FILTERS.get(show) ?? FILTERS.get(""))[1]);
    fill(filters, tabs("Filter", options));
    fill(body, chosen.length ? draw(chosen) : h("p.card.nothing", "No verdicts match."));
  };
  const search = h("input", {
    type: "search", placeholder: "Search", "aria-label": "Search verdicts",
    "aria-keyshortcuts": "/", value: route().parameters.q,
    oninput() {
      history.replaceState(history.state, "", amended({ q: search.value }));
      update();
    },
  });
  update();
  return [h("div.toolbar", filters, h("div.fields", controls, search)), body];
}

function picker(name, everything, names) {
  if (names.length < 2) return null;
  const chosen = route().parameters[name];
  return h("select", {
    "aria-label": everything, "data-focus": name,
    onchange({ target }) {
      location.hash = amended({ [name]: names[target.selectedIndex - 1] });
    },
  }, h("option", everything), names.map((one) => h("option", { selected: one === chosen }, one)));
}

views.set("verdicts", ({ agent, scenario, category }) => {
  const own = run.verdicts.filter((v) => (!agent || v.agent === agent)
    && (!scenario || v.scenario === scenario) && (!category || v.category === category));
  const row = (v) => h("a.row", { href: verdictLink(v) },
    chip(v),
    h("span", h("b", v.title), " ", wordingOf(v),
      h("span.reason.clamp", reason(v))),
    h("span.place", who(v), h("small", v.scenario)));
  const draw = (chosen) => {
    const rows = h("div.card");
    return [rows, paged("verdicts", rows, chosen, row, 100)];
  };
  const title = ["Verdicts", agent && ` of ${agent}`, category && ` in ${category}`];
  return {
    title: "Verdicts",
    content: [
      h("div.title", h("h1", title)),
      filtered(own, draw,
        picker("agent", "All agents", run.agents),
        picker("scenario", "All scenarios", [...run.scenarios.keys()])),
    ],
  };
});

function reason(v) {
  if (!v.overruled) return v.error || v.explanation;
  return v.note || `A person's verdict. The judge's: ${meaning(v.overruled.verdict, v.weight)[1]}.`;
}

views.set("scenario", ({ name, criterion }) => {
  const scenario = run.scenarios.get(name);
  if (!scenario) return null;
  const names = [...run.scenarios.keys()];
  const step = (by, text) => {
    const other = names[names.indexOf(name) + by];
    return other !== undefined
      && h("a.button", { href: scenarioLink(other), title: other, "data-focus": text }, text);
  };
  const task = h("div");
  const sample = scenario.verdicts.find((v) => !isMissing(v)) ?? scenario.verdicts[0];
  loadFiles(sample).then((held) => fill(task, taskOf(held)), () => {});
  return {
    title: name,
    content: [
      h("div.title.heading",
        h("div", crumbs(), h("h1", name)),
        h("div.fields", step(-1, "← Previous"), step(1, "Next →"))),
      task,
      filtered(scenario.verdicts, (chosen) => matrix(scenario, new Set(chosen), criterion)),
      caveatNote(),
      unseenIn(scenario),
    ],
    shown: () => document.querySelector(".sought")?.scrollIntoView({ block: "center" }),
  };
});

function crumbs(scenario) {
  return h("p.eyebrow", h("a", { href: link("") }, "Overview"), " / ",
    scenario ? h("a", { href: scenarioLink(scenario) }, scenario) : "Scenario");
}

/** A row for each criterion with a chosen verdict; the others in its row stay, for comparison. */
function matrix(scenario, chosen, sought) {
  const byAgent = groupBy(new Set(scenario.verdicts.map((v) => v.submission)), (s) => s.agent);
  const agents = run.agents.filter((agent) => byAgent.has(agent));
  const hasTrials = agents.some((agent) => byAgent.get(agent).length > 1);
  const withReasons = !hasTrials && agents.length <= MOST_COLUMNS_WITH_REASONS;
  const heading = (agent) => {
    const { low, high } = scenario.scores.get(agent);
    const trials = byAgent.get(agent).map((s) => span(s.low, s.high, { digits: 0 }));
    return [agent, h("b", span(low, high)), hasTrials && h("small", `trials: ${trials.join(", ")}`)];
  };
  const cell = (v) => h(chosen.has(v) ? "a.cell" : "a.cell.other",
    { href: verdictLink(v), title: reason(v) },
    h("span.unseen", `${v.agent}: `),
    hasTrials && h("span.trial", h("span.unseen", "trial "), String(v.trial)),
    chip(v),
    withReasons && h("span.reason.clamp", reason(v)));
  const draw = ([criterion, own]) => {
    const [{ weight, category }] = own;
    const theirs = groupBy(own, (v) => v.agent);
    return h(criterion === sought ? "tr.sought" : "tr",
      h("th", { scope: "row" },
        h("b", own[0].title),
        wordingOf(own[0]) && h("span.description", wordingOf(own[0])),
        h("small", worth(weight), category && ` · ${category}`)),
      agents.map((agent) => h("td", { "data-agent": agent }, theirs.get(agent)?.map(cell))));
  };
  const rows = [...scenario.criteria].filter(([, own]) => own.some((v) => chosen.has(v)));
  const grid = table("table.matrix", ["Criterion", ...agents.map(heading)]);
  grid.style.setProperty("--agents", agents.length);
  const first = Math.max(100, rows.findIndex(([criterion]) => criterion === sought) + 1);
  const more = paged("criteria", grid.tBodies[0], rows, draw, first);
  return [h("div.card", scroller("Criteria by agent", grid)), more];
}

function unseenIn(scenario) {
  const items = new Map();
  const lists = groupBy(scenario.verdicts, (v) => v.left_out);
  for (const [list, verdicts] of lists) {
    for (const name of new Set(verdicts.map(who))) {
      for (const [file, why] of list) items.set(keyOf(name, file, why), [`${name}: ${file}`, why]);
    }
  }
  return items.size > 0 && section("What the judge did not see", null, omissions([...items.values()]));
}

function omissions(items) {
  const list = h("ul.omissions");
  const draw = ([file, why]) => h("li", h("code", file), " ", h("span.muted", why));
  return [list, paged("omissions", list, items, draw, 8)];
}
