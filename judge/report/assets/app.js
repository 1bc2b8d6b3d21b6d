// Start-up, the top bar, and moving between views.

const main = document.getElementById("view");
const scrolledTo = new Map();
let lastPlace = null;

function toggleTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function drawTop(view) {
  const to = (name, text) => h("a", { href: link(name), "aria-current": name === view && "page" }, text);
  fill(document.getElementById("top"), h("div",
    h("a.brand", { href: link("") }, h("b", "judge"), h("span", run.run)),
    h("nav", { "aria-label": "Views" },
      to("", "Overview"), to("verdicts", "Verdicts"), views.has("review") && to("review", "Review")),
    h("button.plain", { type: "button", onclick: toggleTheme, title: "Light or dark" },
      icon("theme", "Switch between light and dark"))));
}

function notFound() {
  return {
    title: "Not found",
    content: h("div.title", h("h1", "This report has no such page"),
      h("p.about", "The link may be from another run. ", h("a", { href: link("") }, "Overview"))),
  };
}

async function render() {
  const catchingUp = hooks.catchUp?.(route().view);
  if (catchingUp) await catchingUp;
  const { view, parameters } = route();
  const { name, agent, scenario, trial, criterion, queue, at } = parameters;
  // A change of filter, order or file stays in place; anything else is a new page.
  const place = view === "verdicts" ? view : keyOf(view, name, agent, scenario, trial, criterion, queue, at);
  const [hasMoved, isFirst] = [place !== lastPlace, lastPlace === null];
  const focused = document.activeElement?.dataset.focus;
  const visit = history.state?.visit ?? Math.random();
  const top = scrolledTo.get(visit) ?? (hasMoved ? 0 : scrollY);
  const isReturn = scrolledTo.has(visit);
  history.replaceState({ visit }, "");
  lastPlace = place;

  const page = views.get(view)?.(parameters) ?? notFound();
  document.title = visible(`${page.title} · ${run.run} · judge`);
  drawTop(view);
  main.className = `view-${views.has(view) && view ? view : "overview"}`;
  fill(main, page.content);
  const drawn = main.firstChild;
  await page.loaded;
  if (!drawn.isConnected) return; // the reader has moved on
  const again = [...main.querySelectorAll("[data-focus]")].find((e) => e.dataset.focus === focused);
  if (!isFirst && !main.contains(document.activeElement)) (again ?? main).focus({ preventScroll: true });
  scrollTo(0, top);
  (hasMoved && !isReturn ? page.shown : page.shownAgain)?.();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) return;
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("scroll", () => {
  if (history.state) scrolledTo.set(history.state.visit, scrollY);
}, { passive: true });
addEventListener("hashchange", render);
history.scrollRestoration = "manual";

run = readRun(embedded("data"));
render();
