// How far a review has come, and what it has done to the scores.

const MOST_AGENTS_IN_STRIP = 6;

const hasEnough = ({ drawn, needed }) => drawn >= needed;
const drawnInWords = (row) => (hasEnough(row) ? `${count(row.drawn)}, enough` : `${row.drawn} of ${row.needed}`);

function progressBar(value, max, text) {
  return h(value >= max ? "p.meter.full" : "p.meter",
    h("progress", { value, max: max || 1, "aria-hidden": "true" }), h("span", text));
}

function sampleProgress() {
  const rows = run.review.progress;
  const needed = rows.reduce((sum, row) => sum + row.needed, 0);
  const drawn = rows.reduce((sum, row) => sum + Math.min(row.drawn, row.needed), 0);
  return progressBar(drawn, needed, drawn < needed
    ? `${count(drawn)} of the ${count(needed)} labels that correcting takes`
    : "Enough to correct every score. More labels narrow the intervals.");
}

/** By name, so that none moves when a label changes the ranks. */
function agentStrip(queue) {
  const rows = run.review.progress.toSorted((a, b) => naturally(a.agent, b.agent));
  const score = (row) => (row.corrected === null
    ? h("b", row.shown.score)
    : h("b", { title: `95% interval ${row.shown.interval}` }, `corrected ${row.shown.corrected}`));
  const one = (row) => h("li", h("bdi", row.agent),
    queue === "random" && h("span.muted", drawnInWords(row)),
    (queue !== "random" || row.corrected !== null) && score(row));
  const rest = rows.slice(MOST_AGENTS_IN_STRIP);
  const enough = queue === "random" ? `, ${count(rest.filter(hasEnough).length)} with enough` : "";
  return h("ul.progress", rows.slice(0, MOST_AGENTS_IN_STRIP).map(one),
    rest.length > 0 && h("li.muted", `${count(rest.length)} more${enough}`));
}

function progressTable() {
  const draw = (row) => h("tr",
    h("th", { scope: "row" }, h("bdi", row.agent)),
    h("td", row.shown.score),
    h("td", drawnInWords(row)),
    h("td", row.shown.corrected, row.corrected !== null && h("small", row.shown.interval)));
  return [
    h("div.card", table("table.standing", ["Agent", "Score", "Random labels", "Corrected"],
      run.review.progress.map(draw))),
    caveatNote(),
  ];
}
