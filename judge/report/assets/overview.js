// The first view: the answer, the leaderboard and the heat map.

views.set("", (parameters) => ({
  title: "Overview",
  content: [
    answer(),
    caveats(),
    leaderboard(),
    calibration(),
    scenarioMap(parameters.sort),
    lift(parameters),
    pairs(),
    categories(),
    unanimous(),
    facts(),
  ],
}));

function answer() {
  const sizes = [
    plural(run.agents.length, "agent"),
    plural(run.scenarios.size, "scenario"),
    plural(run.verdicts.length, "verdict"),
    `judged by ${run.judge}`,
  ];
  const [first, ...others] = run.pairs;
  const { agent, score_min: low, score_max: high } = run.leaderboard[0];
  const alone = low === null ? "has no score" : `scores ${span(low, high)} out of 100`;
  return h("div.answer",
    h("p.eyebrow", sizes.join(" · ")),
    h("h1", first ? claim(first) : `${agent} ${alone}.`),
    others.length <= 2 && others.map((pair) => h("p.also", pair.sentence)));
}

/** The pair's sentence, with its opening claim standing out from the figures. */
function claim({ a, b, difference, sentence }) {
  const [leader, other] = difference >= 0 ? [a, b] : [b, a];
  const openings = [
    `${leader} is better than ${other}`,
    `This run can't tell ${leader} and ${other} apart`,
  ];
  const opening = openings.find((text) => sentence.startsWith(text)) ?? sentence;
  return [opening, h("span.rest", sentence.slice(opening.length))];
}

function caveats() {
  const unresolved = run.verdicts.filter(isUnresolved).length;
  const flagged = run.verdicts.filter((v) => v.flags.length && !isMissing(v)).length;
  const cut = embedded("cut");
  const to = (show, text) => h("a", { href: link("verdicts", { show }) }, text);
  const are = (number) => (number === 1 ? " is" : " are");
  return h("div.notices",
    [run.caveat, run.stopped, ...run.warnings].map((text) => text && notice(text)),
    unresolved > 0 && notice(to("unresolved", plural(unresolved, "verdict")), are(unresolved),
      " unresolved. A score that depends on one is a range, from its worst outcome to its best."),
    flagged > 0 && notice(to("flagged", plural(flagged, "verdict")), are(flagged), " flagged."),
    cut > 0 && notice(`To keep this page small, it holds only the passages around quotes for ${
      plural(cut, "submission")}. The command judge review shows their files.`));
}

/** An estimate (low to high, if a range) and its interval, on a scale from `from` to `to`. */
function plot({ low, high = low, ciLow = null, ciHigh = null, from = 0, to = 100 }) {
  const at = (value) => `${(100 * (Math.max(value, from) - from)) / (to - from)}%`;
  const part = (name, start, end) => h(`i.${name}`, { "--from": at(start), "--to": at(end) });
  return h("div.plot", { "aria-hidden": "true" },
    from < 0 && part("zero", 0, 0),
    ciLow !== null && part("interval", ciLow, ciHigh),
    low !== null && part(isRange(low, high) ? "range" : "dot", low, high));
}

const axis = (...ticks) => h("div.axis", { "aria-hidden": "true" }, ticks.map((t) => h("span", t)));

function leaderboard() {
  const spread = new Map(run.trial_spread);
  const rank = (row) => 1 + run.leaderboard.findIndex((r) => r.score_min === row.score_min);
  const draw = (row) => h("tr",
    h("th.name", { scope: "row" },
      h("span.rank", row.score_min === null ? "–" : String(rank(row))),
      h("a", { href: link("verdicts", { agent: row.agent }) }, row.agent),
      row.agent === run.baseline && row.agent !== "baseline" && h("span.tag", "baseline")),
    h("td.drawn", plot({
      low: row.score_min, high: row.score_max, ciLow: row.ci_low, ciHigh: row.ci_high,
    })),
    h("td.score", span(row.score_min, row.score_max), row.not_applicable_share > 0
      && h("small", `${figure(100 * row.not_applicable_share)}% of points not applicable`)),
    h("td.ends", span(row.ci_low, row.ci_high),
      spread.has(row.agent) && h("small", `trials ±${figure(spread.get(row.agent))}`)));
  const board = table("table.board.leaderboard",
    ["Agent", axis("0", "25", "50", "75", "100"), "Score", "95% interval"]);
  const more = paged("leaderboard", board.tBodies[0], run.leaderboard, draw, 25);
  const hasRanges = run.leaderboard.some((row) => isRange(row.score_min, row.score_max));
  const labelled = run.verdicts.filter((v) => v.overruled).length;
  const key = (name, text) => h("span", h("span.plot", h(`i.${name}`)), text);
  return section("Leaderboard", null, h("div.card", board), more,
    h("p.legend",
      key("dot", "Mean score out of 100"),
      key("interval", "95% interval over scenarios"),
      hasRanges && key("range", "Range left open by unresolved verdicts"),
      spread.size > 0 && h("span", "± is the standard deviation between trials"),
      labelled > 0 && h("span", `Includes ${plural(labelled, "verdict")} from people`)));
}

function heatCell(score, href, label) {
  if (!score || score.low === null) return h("td", h("span.heat.empty", "–"));
  const { low, high } = score;
  const kind = isRange(low, high) ? "open" : low < 50 ? "low" : "high";
  const text = span(low, high, { digits: 0 });
  // The row's name leads to the same place, so the keyboard need not stop at every cell.
  return h("td", h(`${href ? "a" : "span"}.heat.${kind}`, {
    href, tabindex: href && -1, title: `${label}: ${span(low, high)}`,
    "--depth": Math.min(1, Math.abs(low - 50) / 50),
  }, text));
}

function heatMap(kind, rows, hrefOf) {
  const map = table("table.heatmap", [kind, ...run.agents]);
  map.style.setProperty("--agents", run.agents.length);
  const draw = ({ name, scores }) => h("tr",
    h("th", { scope: "row" }, hrefOf ? h("a", { href: hrefOf(name) }, name) : name),
    run.agents.map((agent) => heatCell(scores.get(agent), hrefOf?.(name), `${agent}, ${name}`)));
  const more = paged(kind, map.tBodies[0], rows, draw, 40);
  return [h("div.card", scroller(`Scores by ${kind.toLowerCase()}`, map)), more];
}

function scenarioMap(sort = "") {
  const lows = (row) => [...row.scores.values()].map((s) => s.low).filter((low) => low !== null);
  const orders = new Map([
    ["", ["By name", () => 0]],
    ["hardest", ["Hardest", (row) => lows(row).reduce((a, b) => a + b, 0) / lows(row).length]],
    ["gap", ["Widest gap", (row) => Math.min(...lows(row)) - Math.max(...lows(row))]],
  ]);
  const [, rankOf] = orders.get(sort) ?? orders.get("");
  const rows = [...run.scenarios.values()]
    .map((row) => [lows(row).length ? rankOf(row) : 101, row])
    .sort((a, b) => a[0] - b[0])
    .map(([, row]) => row);
  const options = [...orders].map(([name, [text]]) => [text, amended({ sort: name }), name === sort]);
  return h("section",
    h("div.heading",
      h("div", h("h2", "Scenarios"), h("p.about", "Open one to see its criteria, agent by agent.")),
      rows.length > 5 && tabs("Order", options)),
    heatMap("Scenario", rows, scenarioLink));
}

function categories() {
  if (!run.categories.length) return null;
  const rows = [...groupBy(run.categories, (row) => row[1])].map(([name, own]) => (
    { name, scores: new Map(own.map(([agent, , low, high]) => [agent, { low, high }])) }
  ));
  return section("Categories", "Each is scored as if it were the whole rubric.",
    heatMap("Category", rows, (category) => link("verdicts", { category })));
}

function facts() {
  return h("footer",
    h("dl.facts", run.facts.map(([name, value]) => h("div", h("dt", name), h("dd", value)))));
}
