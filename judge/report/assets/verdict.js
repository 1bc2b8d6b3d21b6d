// One verdict: the criterion, the grounds, and the files beside them.

views.set("verdict", (parameters) => {
  const v = findVerdict(parameters);
  if (!v) return null;
  const order = (other) => run.agents.indexOf(other.agent);
  const others = [...run.scenarios.get(v.scenario).criteria.get(v.criterion)]
    .sort((a, b) => order(a) - order(b));
  const row = (other) => h("a.entry", {
    href: verdictLink(other), "aria-current": other === v && "true",
    "data-focus": `verdict-${other.number}`,
  }, h("span", who(other)), chip(other));
  const list = h("div");
  const more = paged("others", list, others, row, 12);
  return {
    title: `${v.title} · ${v.agent}`,
    ...besideFiles(v, {}, (task) => [
      h("div", crumbs(v.scenario), criterionOf(v)),
      grounds(v),
      hooks.controls?.(v),
      task,
      others.length > 1 && h("div.others", h("h2", "On this criterion"), list, more),
    ]),
  };
});

/** The two-column layout. `draw` gets an element that the task is put in once it has loaded. */
function besideFiles(v, { blind = false, openTask = false }, draw) {
  const [task, side] = [h("div"), h("div.side")];
  const loaded = loadFiles(v).then(
    (held) => {
      fill(task, taskOf(held, openTask));
      fill(side, filePane(v, held, { blind }));
    },
    (error) => fill(side, notice(error.message)),
  );
  return {
    content: h("div.split", h("div.details", draw(task)), side),
    loaded,
    shown: () => revealQuote(side),
    shownAgain: () => revealQuote(side),
  };
}

function criterionOf(v) {
  return h("div.criterion",
    h("h1", v.title),
    wordingOf(v) && h("p.prose", wordingOf(v)),
    h("small", worth(v.weight), v.weight < 0 && " if this is met", v.category && ` · ${v.category}`));
}

function pointsOf(v) {
  if (isUnresolved(v)) return "unresolved";
  if (v.status === "not_applicable") return "left out of the score";
  const earned = tidy(v.credit * v.weight);
  return v.weight < 0 ? `${earned} points` : `${earned} of ${worth(v.weight)}`;
}

function grounds(v) {
  const decider = (by) => (by === "model" ? v.judge ?? run.judge : `a ${by}`);
  const own = v.overruled;
  const error = own ? own.error : v.error;
  const part = (title, ...children) => h("div.part", h("h2", title), children);
  const vote = ([judge, answer, why]) => h("li",
    answerChip(answer, v.weight), " ", h("span.muted", judge), h("p.prose", why));
  return h("div.card.grounds",
    h("div.part",
      h("div.heading", h("b", who(v)), h("span.muted", pointsOf(v))),
      h("p.ruling", chip(v), h("span.muted", `decided by ${decider(v.decided_by)}`)),
      v.note && h("p.prose", v.note),
      own && h("p.ruling.overruled", answerChip(own.verdict, v.weight),
        h("span.muted", `from ${decider(own.decided_by)}, ${
          own.verdict === v.verdict ? "confirmed" : "overruled"}`)),
      v.level && h("p.prose", h("b", "Level: "), v.level),
      v.probability && !v.explanation.includes(v.probability)
        && h("p.prose", h("b", "Probability: "), v.probability),
      v.explanation && h("p.prose.explanation", v.explanation),
      error && notice(error),
      v.flags.map((flag) => h("p.flag", icon("flag"), h("span", flagInWords(flag))))),
    v.quotes.length > 0 && part("Evidence", v.quotes.map(drawQuote)),
    v.raw_reply && part("The reply that could not be used", h("pre", v.raw_reply)),
    v.votes.length > 0 && part("Votes", h("ul.votes", v.votes.map(vote))),
    v.left_out.length > 0 && part("Not seen by the judge", omissions(v.left_out)));
}

function drawQuote({ file, line, quote, verified, bySearch }, index) {
  const words = h("span.clamp", quote);
  if (!verified) return h("div.quote.unfound", words, h("small", `Not found in ${file} or elsewhere`));
  return h("a.quote", {
    href: amended({ quote: index, file: null }), "data-focus": `quote-${index}`,
    onclick() { // following a link to where we already are fires no event
      if (this.hash === location.hash) revealQuote(document.querySelector(".side"));
    },
  }, words, h("small", `${file}, line ${line}`, bySearch && " · found by search, not quoted by the judge"));
}
