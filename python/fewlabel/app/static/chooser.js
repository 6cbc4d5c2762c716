// The list of classes beside a row, and the keys that choose one.

import { state } from "./api.js";
import { bdi, chance, h, key, put } from "./dom.js";

const DIGITS = 9;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

/**
 * With few classes, each keeps its digit from row to row. With many, the digits follow the list. But where a
 * name starts with a digit, a digit means nothing else.
 */
function digitOf(name, place, names) {
  if (names.some((each) => /^\d./.test(each))) return "";
  if (names.some((each) => /^\d/.test(each))) return /^\d$/.test(name) ? name : "";
  const position = names.length <= DIGITS ? names.indexOf(name) : place;
  return position < DIGITS ? String(position + 1) : "";
}

/** Those that start with what was typed come first, and otherwise the likeliest. */
function matching(ranked, typed) {
  const [whole, words] = [folded(typed), folded(typed).split(/\s+/)];
  const merit = (name) => Number(folded(name) === whole) + Number(folded(name).startsWith(whole));
  return ranked
    .filter((name) => words.every((word) => folded(name).includes(word)))
    .sort((one, other) => merit(other) - merit(one));
}

/** `chances` are pairs of a class and its probability. Without any, nothing is marked until the user does. */
export function chooser(chances, choose) {
  const names = state.status.classes.map((each) => each.name);
  const odds = new Map(chances.filter(([name]) => names.includes(name)));
  const ranked = [...new Set([...odds.keys(), ...names])];
  const list = h("div.choices", { id: "choices", role: "listbox", "aria-label": "Classes", tabindex: -1 });
  const input = h("input", {
    type: "text",
    role: "combobox",
    autocomplete: "off",
    spellcheck: "false",
    placeholder: names.length ? "Type to find or add a class" : "Type the name of its class",
    "aria-label": "Find or add a class",
    "aria-controls": "choices",
    "aria-expanded": "true",
    oninput: show,
  });
  let options = [];
  let marked = -1;

  function show() {
    const typed = input.value.trim();
    options = (typed ? matching(ranked, typed) : ranked).map((name, place) => ({
      name,
      digit: typed ? "" : digitOf(name, place, names),
    }));
    if (typed && !names.some((name) => name.toLowerCase() === typed.toLowerCase())) {
      options.push({ name: typed, isNew: true });
    }
    put(list, options.map(option));
    // "spam" may be a new class, or the way to "not spam".
    const isUnclear = typed && folded(options[0].name).split(" ").indexOf(folded(typed)) > 0;
    mark((typed || odds.size) && !isUnclear ? 0 : -1);
  }

  function option({ name, digit, isNew }, place) {
    const share = odds.get(name);
    return h(
      "div.choice",
      { id: `choice-${place}`, role: "option", onclick: () => choose(name, Boolean(isNew)) },
      share && h("i", { style: { width: `${100 * share}%` } }),
      digit ? key(digit) : h("span"),
      h("span.name", isNew && "Add the class ", h("b", bdi(name))),
      share >= 0.005 && h("span.quiet", chance(share)),
    );
  }

  function mark(place) {
    marked = place;
    for (const [at, child] of [...list.children].entries()) child.setAttribute("aria-selected", at === place);
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  }

  /** Whether the key was used. */
  function press(event) {
    const isTyping = event.target === input;
    const chosen =
      event.key === "Enter" ? options[marked] : !isTyping && options.find((one) => one.digit === event.key);
    if (chosen) {
      if (!event.repeat) choose(chosen.name, Boolean(chosen.isNew));
    } else if ((event.key === "ArrowDown" || event.key === "ArrowUp") && !event.target.closest(".card")) {
      mark(Math.min(Math.max(marked + (event.key === "ArrowDown" ? 1 : -1), 0), options.length - 1));
      list.children[marked]?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Escape") {
      input.value = "";
      input.blur();
      show();
    } else if (
      !isTyping &&
      (options.some((one) => one.digit) ? /^[\p{L}/]$/u : /^[\p{L}\d/]$/u).test(event.key)
    ) {
      input.focus();
      return event.key === "/"; // a letter goes on into the box
    } else {
      return false;
    }
    return true;
  }

  show();
  return { element: h("div.chooser", input, list), press };
}
