// The overview's further sections. Each is left out where the run has nothing for it.

const SIGNED = { signed: true };

/** The end of a scale that is centred on zero and holds all the values. */
function reachOf(values) {
  const furthest = values.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 1);
  return Math.ceil(furthest / 10) * 10;
}

function pairs() {
  if (!run.pairs.length) return null;
  const reach = reachOf(run.pairs.flatMap((p) => [p.ci_low, p.ci_high, p.difference]));
  const record = (p) => [
    `${count(p.wins)} won, ${count(p.ties)} tied, ${count(p.losses)} lost`,
    p.undecided && `, ${count(p.undecided)} undecided`,
    p.p_adjusted !== null
      && (p.p_adjusted < 0.001 ? " · p < 0.001" : ` · p = ${p.p_adjusted.toFixed(3)}`),
  ];
  const draw = (p) => h(p.significant ? "tr" : "tr.unsure", { title: p.sentence },
    h("th.name", { scope: "row" }, p.a, h("span.muted", " vs "), p.b, h("small", record(p))),
    h("td.drawn", plot({
      low: p.difference, ciLow: p.ci_low, ciHigh: p.ci_high, from: -reach, to: reach,
    })),
    h("td.score", figure(p.difference, SIGNED)),
    h("td.ends", span(p.ci_low, p.ci_high, SIGNED),
      h("small", !p.significant ? "can't tell" : p.difference > 0 ? "better" : "worse")));
  const board = table("table.board.pairs",
    ["Pair", axis(`−${reach}`, "0", `+${reach}`), "Difference", "95% interval"]);
  const more = paged("pairs", board.tBodies[0], run.pairs, draw, 10);
  return section("Head to head",
    "Differences in points, paired by scenario. Each p is corrected for the number of pairs.",
    h("div.card", board), more);
}

const CHANGES = [
  ["helped", "good", "Helped", "Better than the baseline."],
  ["regressed", "bad", "Regressed", "Worse than the baseline."],
  ["still_failing", "half", "Still failing", "Both lose these points."],
  ["passed_anyway", "none", "Passed anyway", "The baseline passes these too."],
  ["unresolved", "open", "Unresolved", "One of the two has no verdict."],
];

function lift({ lift: chosen }) {
  if (!run.baseline || !run.pairs.length) return null;
  const pair = run.pairs.find((p) => p.a === chosen) ?? run.pairs[0];
  const reach = reachOf(pair.lifts.flatMap((one) => [one.low, one.high]));
  const at = (value) => `${50 + (50 * value) / reach}%`;
  const draw = ({ scenario, difference, low, high }) => {
    const [from, to] = isRange(low, high) ? [low, high] : [0, difference].sort((a, b) => a - b);
    const kind = isRange(low, high) ? "range" : difference < 0 ? "bar.down" : "bar";
    return h("a.lift", { href: scenarioLink(scenario) },
      h("span", scenario),
      h("div.plot", h("i.zero", { "--from": "50%" }),
        h(`i.${kind}`, { "--from": at(from), "--to": at(to) })),
      h("b", span(low, high, SIGNED)));
  };
  const bars = h("div.card.lifts");
  const lifts = [...pair.lifts].sort((a, b) => b.low + b.high - a.low - a.high);
  const more = paged("lifts", bars, lifts, draw, 12);
  const byKind = groupBy(run.changes.filter(([agent]) => agent === pair.a), (change) => change[3]);
  const groups = CHANGES
    .filter(([kind]) => kind !== "unresolved" || byKind.has(kind))
    .map(([kind, tone, title, about]) => criteriaCard(tone, title, about,
      (byKind.get(kind) ?? []).map(([, scenario, criterion, , points]) => (
        { scenario, criterion, points }
      ))));
  return section(`Lift over ${run.baseline}`,
    `What ${pair.a} changes, by scenario and then by criterion, in points out of a scenario's 100.`,
    run.pairs.length > 1
      && tabs("Agent", run.pairs.map((p) => [p.a, amended({ lift: p.a }), p === pair])),
    lifts.length > 0 && bars, more, h("div.cards", groups));
}

function criteriaCard(tone, title, about, items) {
  const draw = ({ scenario, criterion, points }) => {
    const [{ description }] = run.scenarios.get(scenario).criteria.get(criterion);
    return h("a.entry", { href: scenarioLink(scenario, { criterion }) },
      h("span",
        h("span.clamp", description || criterion),
        h("small", scenario, description && description !== criterion && ` · ${criterion}`)),
      points !== undefined && h("b", figure(points)));
  };
  const list = h("div");
  const more = paged(title, list, items, draw, 4, 50);
  return h("div.card.group",
    h("h3", h(`span.chip.${tone}`, icon(tone), title), h("span.count", count(items.length))),
    h("p.about", items.length ? about : "None."), list, more);
}

function unanimous() {
  if (!run.unanimous.length) return null;
  const those = (wanted) => run.unanimous
    .filter(([, , passed]) => passed === wanted)
    .map(([scenario, criterion]) => ({ scenario, criterion }));
  return section("Criteria that tell no agents apart", null, h("div.cards",
    criteriaCard("bad", "All fail", "Too hard, unfair, or not asked for in the task?", those(false)),
    criteriaCard("good", "All pass", "Too easy, or a guard against regressions?", those(true))));
}

function calibration() {
  const found = run.calibration;
  if (!found) return null;
  const stat = (name, value, small) => h("div", h("dt", name), h("dd", value, h("small", small)));
  const hundredths = { digits: 2 };
  const draw = (a) => h("tr",
    h("th.name", { scope: "row" }, a.agent, h("small",
      `${plural(a.random_labels, "random label")} · ${
        plural(a.false_passes, "false pass", "false passes")} · ${
        plural(a.false_fails, "false fail")}`)),
    h("td.drawn", plot({ low: a.corrected, ciLow: a.ci_low, ciHigh: a.ci_high })),
    h("td.score", h("span.own", span(a.score_min, a.score_max), " → "), figure(a.corrected)),
    h("td.ends", a.corrected === null ? "too few labels" : span(a.ci_low, a.ci_high)));
  const board = table("table.board.calibration",
    ["Agent", axis("0", "25", "50", "75", "100"), "Judge → corrected", "95% interval"],
    found.agents.map(draw));
  const disputed = ({ scenario, criterion, disagreements, labels }, index) => [
    index > 0 && ", ",
    h("a", { href: scenarioLink(scenario, { criterion }) }, `${scenario} / ${criterion}`),
    ` (${disagreements} of ${labels})`,
  ];
  return section("The judge, checked by people",
    "A corrected score estimates what people would have given this run, from labels drawn at random.",
    h("div.card",
      h("dl.stats",
        stat("Labels", count(found.labels), found.stale && `and ${count(found.stale)} stale`),
        stat("Accuracy", found.accuracy === null ? "–" : `${figure(100 * found.accuracy)}%`),
        stat("Cohen's kappa", figure(found.kappa, hundredths),
          found.kappa_low !== null && span(found.kappa_low, found.kappa_high, hundredths))),
      board),
    found.disputes.length > 0 && h("p.footnote", "Most in dispute: ", found.disputes.map(disputed)),
    found.unmatched.length > 0
      && h("p.footnote", `${plural(found.unmatched.length, "label")} matched no verdict.`),
    found.notes.map((note) => h("p.footnote", note)));
}
