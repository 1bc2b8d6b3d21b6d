// A file's text as numbered lines, with quotes highlighted in place.

const DIFF_MARKS = new Map([["+", "added"], ["-", "removed"], ["@", "hunk"]]);
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const DELETED = "@@ the whole file is deleted @@";

/** Finds a quote from its own line, since the same words may also come earlier in the file. */
function locate(file, { line: given, passage }) {
  for (const part of passage ? file.parts : []) {
    const line = given ?? part.line;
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

/** Splits a part into lines {number, text, spans, isWhole}, with spans relative to each line. */
function linesOf(part, spans) {
  let offset = 0;
  return part.text.replace(/\n$/, "").split("\n").map((text, index) => {
    const start = offset;
    offset += text.length + 1;
    const own = spans
      .filter((one) => one.part === part && one.start < start + text.length && one.end > start)
      .map((one) => ({ ...one, start: one.start - start, end: one.end - start }));
    return { number: part.line + index, text, spans: own, isWhole: index > 0 || !part.mid_line };
  });
}

/**
 * Gives a diff's lines the file's own numbers. A removed line has the one that it had before. A
 * line whose hunk has no numbers, or starts before the part that we hold, has none.
 */
function withOwnNumbers(lines) {
  let [before, now] = [null, null];
  return lines.map((line) => {
    const mark = line.isWhole ? line.text[0] : null;
    let number = null;
    if (mark === "@") {
      [before, now] = line.text.match(HUNK)?.slice(1).map(Number) ?? [line.text === DELETED ? 1 : null, null];
    } else if (mark !== "\\") {
      number = mark === "-" ? before : now;
      if (before && mark !== "+") before += 1;
      if (now && mark !== "-") now += 1;
    }
    return { ...line, number: number || "" };
  });
}

/** Returns where a quote starts, by the file's own numbers, or null if it is on no line. */
function placeOf(file, quote) {
  if (quote.ownLine) return `line ${quote.ownLine}${quote.isRemoved ? " before the change" : ""}`;
  const { part, start } = (file && (quote.line || file.isOutside) ? locate(file, quote) : null) ?? {};
  const line = part ? part.line + part.text.slice(0, start).split("\n").length - 1 : quote.line;
  return line && `line ${line}${file?.form === "diff" ? " of the diff" : ""}`;
}

/** Draws a line from character `from` on, with `sign` in the margin. */
function drawLine({ number, text, spans }, { from = 0, kind = "", sign = null } = {}) {
  // Quotes can overlap, so the line is cut at every edge.
  const edges = spans.flatMap((one) => [one.start, one.end]).filter((at) => at > from && at < text.length);
  const cuts = [...new Set([from, ...edges, text.length])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((to, at) => {
    const piece = text.slice(cuts[at], to);
    const over = spans.filter((one) => one.start < to && one.end >= to);
    if (!over.length) return piece;
    const mark = fill(h("mark"), piece); // in the direction of its line
    mark.classList.toggle("current", over.some((one) => one.current));
    mark.classList.toggle("searched", over.every((one) => one.bySearch));
    return mark;
  });
  return h(["div.line", spans.length && "quoted", kind].filter(Boolean).join("."), { "data-line": number },
    sign !== null && h("span.sign", sign),
    h("span.words", { dir: "auto" }, pieces));
}

function drawDiffLine(line) {
  const kind = line.isWhole && DIFF_MARKS.get(line.text[0]);
  if (!line.isWhole || kind === "hunk") return drawLine(line, { kind, sign: "" });
  return drawLine(line, { from: 1, kind, sign: line.text.slice(0, 1) });
}

const drawAddedLine = (line) => drawLine(line, { kind: "added", sign: "+" });
