// Writing the results beside the table.

import { act, call, state } from "../api.js";
import { bdi, button, h, message, note, put, section } from "../dom.js";

const FILES = {
  output: "Your table with your labels, and each row's prediction and confidence",
  report: "The report, which opens in any browser",
  model: "The model, for fewlabel predict",
  check: "What the random check measured",
};

export function exports(element) {
  const outcome = h("div.stack", { role: "status" });

  async function write() {
    put(outcome, message("Writing the files…"));
    try {
      const [files, notes] = await call("export");
      const file = ([kind, path]) => h("div", h("dt", FILES[kind]), h("dd", h("code", path)));
      put(
        outcome,
        section(
          "Written",
          h("dl.files", Object.entries(files).map(file)),
          notes.map((text) => note(text)),
        ),
      );
    } catch (error) {
      put(outcome);
      throw error;
    }
  }

  async function refresh() {
    const { table } = state;
    put(outcome);
    put(
      element,
      message(
        "Export",
        note(
          "This writes the labelled table, the report and the model beside ",
          bdi(table.title),
          ", which stays as it is. An earlier export is replaced, unless you have changed it.",
        ),
        note("Your answers are already saved, in ", bdi(table.store), "."),
        h(
          "div.actions",
          button("main", () => act(write), "Write the files"),
        ),
      ),
      outcome,
    );
  }

  return { refresh };
}
