// Labels that look wrong, each beside the labelled rows most like it; and any other label, to change it.

import { act, call, complain, state, step } from "../api.js";
import { desk } from "../desk.js";
import { bdi, button, chance, field, form, h, key, message, note, put, section } from "../dom.js";
import { inBrief, inFull } from "../rows.js";

export function review(element) {
  const [top, list] = [h("div.stack"), h("div")];
  const search = h("input", { type: "search", placeholder: "Any words" });
  const controls = form(
    () => showLabels().catch(complain),
    h("div.actions", field("Only rows that contain", search), h("button.plain", "Search")),
  );
  let shown = null;

  function nothing() {
    if (state.status.classes.filter((each) => each.labels).length < 2) {
      return message("Nothing to review yet", note("Labels can be checked once two classes have some."));
    }
    if (state.status.fitted < state.status.revision) return message("Looking for wrong labels…");
    return message(
      "No label looks wrong",
      note("Mistakes can go unseen, above all in a class with few labels."),
    );
  }

  function decision({ card, chances, neighbors }) {
    const choose = (label, isNew) =>
      step("review", { row: card.row, was: card.label, label, is_new: isNew }, refresh);
    const doubt = card.doubt && `, which is ${chance(card.doubt)} likely wrong`;
    const alike = inBrief(neighbors, "Label", (one) => h("b", bdi(one.label)));
    return desk({
      card: h(
        "div.stack.case",
        inFull(card, " · labelled ", h(doubt ? "b.doubt" : "b", bdi(card.label)), doubt),
        neighbors.length && section("The labelled rows most like it", alike),
      ),
      question: "Correct it, or keep it",
      chances,
      choose,
      pass: [["Keep ", bdi(card.label)], () => choose(card.label, false)],
      hint: [
        key("Enter"),
        " takes the marked class. An unusual row can look wrong and be right. Either way, it is not raised again.",
      ],
    });
  }

  async function showCase(first = -1) {
    const found = await call("suspect", { first });
    shown = found.card && decision(found);
    put(top, shown?.element ?? nothing());
  }

  async function showLabels() {
    const cards = await call("labeled", { words: search.value });
    const change = async (row) => {
      await showCase(row);
      element.parentElement.focus();
      scrollTo(0, 0);
    };
    const lead = (card) => button("plain", () => act(() => change(card.row)), bdi(card.label));
    put(list, cards.length ? inBrief(cards, "Label", lead) : note("No labelled row was found."));
  }

  async function refresh(first = -1) {
    await Promise.all([showCase(first), showLabels()]);
    if (top.isConnected) return;
    put(
      element,
      top,
      section("Change any label", note("The latest come first. Press a label to change it."), controls, list),
    );
  }

  return {
    refresh,
    press: (event) => !event.target.closest("form") && shown?.press(event),
    learned: () => (shown ? null : showCase()),
  };
}
