"use strict";
// Elements, figures and links. Text only ever becomes text nodes, never markup.

const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Control codes spelled out, as in the terminal, so that none can hide or reorder text. */
function visible(text) {
  return String(text).replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** h("a.chip", {href}, "text", [more]). Properties are optional; falsy children are dropped. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : visible(value));
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

const ICONS = {
  good: "M3.5 8.5l3 3 6-7",
  bad: "M4.5 4.5l7 7m0-7l-7 7",
  half: "M8 3a5 5 0 100 10A5 5 0 008 3v10M6 4v8M4.5 5.5v5",
  none: "M4.5 8h7",
  open: "M5.7 6a2.3 2.3 0 113.4 2C8.4 8.5 8 8.8 8 9.5M8 12.3v.1",
  error: "M8 3.5v5.5M8 12.3v.1",
  flag: "M4 14V3h8l-2 3 2 3H4",
  person: "M8 8a2.5 2.5 0 100-5 2.5 2.5 0 000 5zM3.5 13.5c.8-4 8.2-4 9 0",
  theme: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11v11M9.5 3.5v9M11 4v8M12.3 5.5v5",
};

function icon(name, label) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute(...(label ? ["aria-label", label] : ["aria-hidden", "true"]));
  if (label) svg.setAttribute("role", "img");
  svg.appendChild(make("path")).setAttribute("d", ICONS[name]);
  return svg;
}

const count = (number) => number.toLocaleString("en-US");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const isRange = (low, high) => low !== null && Math.abs(high - low) > 1e-6;
const tidy = (number) => String(Number(number.toFixed(2))).replace("-", "−");

function figure(number, { signed = false, digits = 1 } = {}) {
  if (number === null) return "–";
  const size = Math.abs(number).toFixed(digits);
  return (Number(size) === 0 ? "" : number < 0 ? "−" : signed ? "+" : "") + size;
}

function span(low, high, options) {
  const first = figure(low, options);
  return isRange(low, high) ? `${first} to ${figure(high, options)}` : first;
}

/** Every view is `#/name?parameters`, so it can be linked to, and the back button works. */
function link(view, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return `#/${view}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

function route() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** A link to this view with some parameters changed. */
function amended(changes) {
  const { view, parameters } = route();
  return link(view, { ...parameters, ...changes });
}

function section(title, about, ...children) {
  return h("section", h("h2", title), about && h("p.about", about), children);
}

function notice(...children) {
  return h("p.notice", icon("error"), h("span", children));
}

/** Wide tables scroll inside this, never the page. */
function scroller(label, table) {
  return h("div.scroller", { tabindex: 0, role: "region", "aria-label": label }, table);
}

function table(selector, headings, rows = []) {
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  return h(selector, h("thead", h("tr", head)), h("tbody", rows));
}

/** Links of which one is current. Each option is [label, href, isCurrent, count]. */
function tabs(label, options) {
  const one = ([text, href, current, number], index) =>
    h("a", { href, "aria-current": current && "true", "data-focus": `${label}-${index}` },
      text, number !== undefined && h("span.count", count(number)));
  return h("nav.tabs", { "aria-label": label }, options.map(one));
}

const expanded = new Map();

/** Draws the first items into `parent`, and returns a button for the next, as runs can be huge. */
function paged(name, parent, items, draw, first, step = 200) {
  const key = `${name} ${location.hash}`; // so that going back finds the list as long as it was
  const button = h("button.more", { type: "button" });
  let shown = 0;
  const showUpTo = (end) => {
    const added = items.slice(shown, end).map(draw);
    parent.append(...added);
    shown += added.length;
    const left = items.length - shown;
    button.hidden = !left;
    fill(button, left > step ? `Show ${step} more of ${count(left)}` : `Show ${count(left)} more`);
    return added[0];
  };
  button.addEventListener("click", () => {
    const next = showUpTo(shown + step);
    expanded.set(key, shown);
    (next.matches("a") ? next : next.querySelector("a"))?.focus({ preventScroll: true });
  });
  showUpTo(expanded.get(key) ?? (items.length <= first * 1.25 ? items.length : first));
  return button;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
