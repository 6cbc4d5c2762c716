// One row at a time, as the model asks for them.

import { act, call, state, step } from "../api.js";
import { desk } from "../desk.js";
import { bdi, button, h, key, link, message, note, put } from "../dom.js";
import { inFull } from "../rows.js";
import { namingForm } from "./classes.js";

export function label(element, variant) {
  const unreached = variant === "unreached";
  let shown = null;
  let unadvised = null; // the row on the screen, if there were no predictions for it
  let isWelcome = !state.status.classes.length && !state.status.undo;

  function welcome() {
    const begin = () => {
      isWelcome = false;
      return refresh();
    };
    return message(
      ["Which classes go into the column “", bdi(state.table.target), "”?"],
      note("Name the classes that you expect. You can add, rename and merge them at any time."),
      namingForm("Start", begin, button("plain", begin, "Make them up on the way")),
    );
  }

  function finished() {
    const text = unreached ? "A label speaks for every row now" : "No row is left to label";
    return message(
      text,
      state.table.hidden && note("Rows that the sheet hides are predicted, but not offered here."),
      h("div.actions", unreached ? link("label", "Label other rows") : link("export", "Export")),
    );
  }

  async function refresh(first = -1) {
    if (isWelcome) {
      put(element, welcome()).querySelector("textarea").focus();
      return;
    }
    const { card, chances } = await call("next_row", { first, unreached });
    unadvised = card && !chances.length ? card.row : null;
    shown =
      card &&
      desk({
        card: inFull(
          card,
          card.skipped && " · you skipped this, and no other row is left",
          unreached && " · no label speaks for it",
        ),
        question: "Choose its class",
        chances,
        choose: (name, isNew) => step("label", { rows: [card.row], label: name, is_new: isNew }, refresh),
        pass: ["Skip", () => step("skip", { row: card.row }, refresh)],
        hint: ["A digit chooses, and ", key("Enter"), " takes the marked class. ", key("←"), " undoes."],
      });
    put(element, shown?.element ?? finished());
  }

  /** A new fit changes no advice on the screen: the next key press must mean what the user saw. */
  function learned() {
    if (unadvised !== null && state.status.estimate && !element.querySelector("input").value) {
      act(() => refresh(unadvised));
    }
  }

  return { refresh, learned, press: (event) => shown?.press(event) };
}
