// Building blocks of the page. Text only ever goes in as text nodes.

/** An element from "tag.class", its attributes (on… are listeners), and children; empty ones are dropped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, rest);
}

export function svg(tag, ...rest) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), rest);
}

function fill(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, rest);
}

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const button = (kind, onclick, ...text) => h(`button.${kind}`, { type: "button", onclick }, text);
export const link = (hash, text) => h("a.button", { href: `#${hash}` }, text);
export const key = (text) => h("kbd", text);
export const note = (...text) => h("p.note", text);
export const bdi = (text) => h("bdi", text);
export const field = (text, input) => h("label.field", h("span", text), input);
export const section = (title, ...content) => h("section", h("h2", title), content);
export const message = (title, ...content) => h("section.message", h("h2", title), content);

export function form(submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { onsubmit }, content);
}

export function tile(kind, title, figure, text) {
  return h(`div.tile.${kind}`, h("h2", title), h("p.figure", figure), h("p", text));
}

/** Each row starts with its heading; the other cells are figures. */
export function figures(headings, rows) {
  const head = headings.map((text, at) => h(at ? "th.number" : "th", { scope: "col" }, text));
  const body = rows.map(([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td.number", cell)),
    ),
  );
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** A bar with its interval, as shares of `most`. */
export function range(kind, value, low, high, most) {
  const share = (each) => `${(100 * each) / (most || 1)}%`;
  const limits = { left: share(low), width: share(high - low) };
  return h(`span.range.${kind}`, h("i", { style: { width: share(value) } }), h("b", { style: limits }));
}

export const count = (number) => Math.round(number).toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Rounding never turns "nearly all" into all, or "a few" into none. */
export function percent(share) {
  if (share >= 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** An estimate is never shown as a certainty. */
export const chance = (share) => percent(Math.min(Math.max(share, 0.001), 0.999));
export const between = (low, high, shown = percent) => `${shown(low)} to ${shown(high)}`;
