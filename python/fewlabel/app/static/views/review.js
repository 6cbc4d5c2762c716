// Labels that look wrong, each beside the labelled rows most like it.

import { call, state, step } from "../api.js";
import { desk } from "../desk.js";
import { bdi, chance, h, key, message, note, put, section } from "../dom.js";
import { inBrief, inFull } from "../rows.js";

export function review(element) {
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

  async function refresh(first = -1) {
    const { card, chances, neighbors } = await call("suspect", { first });
    const choose = (name, isNew) => step("review", { row: card.row, label: name, is_new: isNew }, refresh);
    shown =
      card &&
      desk({
        card: inFull(
          card,
          " · labelled ",
          h("b.doubt", bdi(card.label)),
          `, which is ${chance(card.probability)} likely wrong`,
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
    const alike =
      card &&
      section(
        "The labelled rows most like it",
        inBrief(neighbors, "Label", (one) => h("b", bdi(one.label))),
      );
    put(element, shown?.element ?? nothing(), alike);
  }

  return { refresh, press: (event) => shown?.press(event), learned: () => (shown ? null : refresh()) };
}
