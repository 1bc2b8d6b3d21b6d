// A submission's files, with quotes highlighted in place.

const ROLES = ["output", "transcript", "reference", "input"];

/** The task and files behind a verdict, or null if the results hold none. */
async function loadFiles(v) {
  if (hooks.loadFiles) return hooks.loadFiles(v);
  const held = embedded(`files-${v.submission.number}`);
  if (!held) return null;
  const text = (number) => embedded(`text-${number}`);
  for (const part of held.files.flatMap((file) => file.parts)) part.text = text(part.text);
  return { ...held, context: text(held.context), task: text(held.task) };
}

function taskOf(held, open = false) {
  const parts = [["Task", held?.task], ["Context", held?.context]].filter(([, text]) => text);
  return parts.map(([name, text], index) => h("details.task", { open: open && index === 0 },
    h("summary", h("b", name), h("span", text.slice(0, 300))),
    h("p.prose", { tabindex: 0 }, text.trim())));
}

/** Where a quote is: on its own line, since the same words may come earlier too. */
function locate(file, { line, passage }) {
  for (const part of file.parts) {
    let lineStart = line < part.line ? -1 : 0;
    for (let at = part.line; at < line && lineStart >= 0; at++) {
      const end = part.text.indexOf("\n", lineStart);
      lineStart = end < 0 ? -1 : end + 1;
    }
    const start = lineStart < 0 ? -1 : part.text.indexOf(passage, lineStart);
    if (start >= 0) return { part, start, end: start + passage.length };
  }
  return null;
}

function drawPart(part, spans) {
  let offset = 0;
  return part.text.replace(/\n$/, "").split("\n").map((text, index) => {
    const [start, end] = [offset, offset + text.length];
    offset = end + 1;
    const own = spans.filter((one) => one.start < end && one.end > start);
    const line = h(own.length ? "div.line.quoted" : "div.line");
    line.dataset.line = part.line + index;
    // Quotes can overlap, so the line is cut at every edge.
    const edges = own.flatMap((one) => [Math.max(one.start, start), Math.min(one.end, end)]);
    const cuts = [...new Set([start, ...edges, end])].sort((a, b) => a - b);
    const pieces = cuts.slice(1).map((to, at) => {
      const piece = part.text.slice(cuts[at], to);
      const over = own.filter((one) => one.start < to && one.end >= to);
      if (!over.length) return piece;
      return h(over.some((one) => one.current) ? "mark.current" : "mark", piece);
    });
    line.append(h("span", pieces));
    return line;
  });
}

function drawFile(file, quotes, current) {
  const spans = quotes
    .filter((quote) => quote.verified && quote.file === file.path)
    .map((quote) => ({ ...locate(file, quote), current: quote === current }));
  const gap = (text) => h("p.gap", text);
  // Python counts characters where JavaScript counts UTF-16 units.
  const held = file.parts.reduce((sum, part) => sum + [...part.text].length, 0);
  const why = file.cut ? "only the passages around quotes" : "its start and the passages around quotes";
  return [
    file.note && gap(`Note: ${file.note}`),
    held < file.characters && gap(`This file has ${plural(file.characters, "character")}. ${
      held ? `The report holds ${why}.` : "The report has no room for them."}`),
    !file.characters && !file.note && gap("This file is empty."),
    file.parts.map((part, index) => [
      index > 0 && gap("⋯"),
      drawPart(part, spans.filter((one) => one.part === part)),
    ]),
  ];
}

/**
 * A pane for the files behind a verdict. The link's `quote` or `file` says what to show.
 * `blind` leaves out the highlights, which would give the judge's verdict away.
 */
function filePane(v, held, { blind = false } = {}) {
  const pane = (...children) => h("div.card.files", children);
  if (!held?.files.length) {
    const why = held || isMissing(v) ? "The submission has no files." : "The results hold no copy.";
    return pane(h("p.nothing", `No files to show. ${why}`));
  }
  const asked = route().parameters;
  const quotes = blind ? [] : v.quotes;
  const files = [...held.files].sort(
    (a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || naturally(a.path, b.path));
  const current = quotes[Number(asked.quote)]
    ?? quotes.find((quote) => quote.verified && (!asked.file || quote.file === asked.file));
  const file = files.find(({ path }) => path === (asked.file ?? current?.file)) ?? files[0];
  const nameOf = ({ path, role }) => (role === "output" ? path : `${path} (${role})`);
  const hrefOf = ({ path }) => amended({ file: path, quote: null });
  const chooser = files.length <= 4
    ? tabs("File", files.map((one) => [nameOf(one), hrefOf(one), one === file]))
    : h("select", {
      "aria-label": "File", "data-focus": "file",
      onchange({ target }) { location.hash = hrefOf(files[target.selectedIndex]); },
    }, files.map((one) => h("option", { selected: one === file }, nameOf(one))));
  return pane(
    h("div.chooser", chooser,
      held.more_files > 0 && h("small", `${plural(held.more_files, "more file")} not held`)),
    h("div.text", { tabindex: 0, role: "region", "aria-label": file.path },
      drawFile(file, quotes, current)));
}

/** The page itself moves only when the reader asked for a quote, as the pane may be far down. */
function revealQuote(pane) {
  const [text, mark] = [pane.querySelector(".text"), pane.querySelector("mark.current")];
  if (!mark) return;
  const below = mark.getBoundingClientRect().top - text.getBoundingClientRect().top;
  text.scrollTop += below - text.clientHeight / 3;
  const isOffScreen = mark.getBoundingClientRect().top > innerHeight - 60;
  if (route().parameters.quote && isOffScreen) pane.scrollIntoView({ block: "start" });
}
