// A random check: its size, its rows without their predictions, and what it measured.

import { call, state, step } from "../api.js";
import { desk } from "../desk.js";
import {
  bdi,
  between,
  count,
  counted,
  field,
  figures,
  form,
  h,
  link,
  message,
  note,
  percent,
  put,
  range,
  section,
  tile,
} from "../dom.js";
import { inFull } from "../rows.js";

const USUAL_SIZE = 100;

function totals(classes) {
  const most = Math.max(...classes.map(([, own]) => own.count_high));
  const figure = (own, name, shown) =>
    own[name] === null
      ? "–"
      : [shown(own[name]), h("small", between(own[`${name}_low`], own[`${name}_high`], shown))];
  const row = ([name, own]) => [
    [bdi(name), range("measured", own.count, own.count_low, own.count_high, most)],
    count(own.predicted),
    figure(own, "count", count),
    figure(own, "precision", percent),
    figure(own, "recall", percent),
  ];
  return figures(["Class", "Predicted", "Measured", "Precision", "Recall"], classes.map(row));
}

function measured(result) {
  const threshold = ([wanted, least, share]) => [
    `${percent(wanted)} right`,
    least === null ? "not shown by this check" : `${least} or more`,
    least === null ? "–" : percent(share),
  ];
  const interval = between(...result.accuracy_interval);
  return [
    h(
      "div.tiles",
      tile(
        "measured",
        "Measured accuracy",
        percent(result.accuracy),
        `of the predictions; with 90% certainty, ${interval}.`,
      ),
      tile(
        "plain",
        "Checked",
        count(result.checked),
        `rows, drawn at random from ${count(result.predicted_rows)}.`,
      ),
    ),
    result.skipped &&
      h(
        "p.caution",
        `${counted(result.skipped, "row")} had no answer, or changed in the table. The ranges allow any class there, and so are wider.`,
      ),
    !result.current &&
      h(
        "p.caution",
        "The labels or the table have changed since. These figures are of the earlier predictions.",
      ),
    h(
      "div.pair",
      section(
        "Measured totals",
        note("Precision is how often a prediction is right; recall is how much of the class was found."),
        totals(result.classes),
      ),
      section(
        "Safe to accept",
        note(
          "Pick how often accepted predictions must be right. Accept those with the confidence beside it, and look at the rest yourself. Each line holds with 90% certainty.",
        ),
        figures(["If you need", "Accept a confidence of", "That accepts"], result.thresholds.map(threshold)),
        h("div.actions", link("export", "Export")),
      ),
    ),
  ];
}

export function verify(element) {
  let shown = null;

  function invitation(title) {
    const left = state.table.rows - state.status.labeled;
    if (!left) return message("Every row has a label", note("So there is no prediction to check."));
    if (!state.status.estimate)
      return message("There are no predictions to check yet", note("Label rows of two classes first."));
    const size = h("input", {
      type: "number",
      min: 1,
      max: left,
      required: true,
      value: Math.min(USUAL_SIZE, left),
    });
    return message(
      title,
      note(
        "You label a random sample without seeing its predictions. That measures them, however wrong the model is. The size is fixed now, and the result comes at the end: stopping when it looks good would bias it.",
      ),
      form(
        () => step("draw_check", { size: size.valueAsNumber }, refresh),
        h("div.actions", field("Rows to check", size), h("button.main", "Draw the sample")),
      ),
    );
  }

  async function refresh() {
    const { card, result } = await call("check");
    shown = null;
    if (!card) {
      put(
        element,
        !result &&
          state.status.check &&
          h("p.caution", "No row of the last check has an answer, so it measured nothing."),
        result && measured(result),
        invitation(result ? "Check again" : "Measure the predictions"),
      );
      return;
    }
    const { size, waiting } = state.status.check;
    const choose = (name, isNew) => step("answer", { row: card.row, label: name, is_new: isNew }, refresh);
    shown = desk({
      card: inFull(card, ` · ${count(size - waiting + 1)} of ${count(size)} in the check`),
      question: "What is its true class?",
      choose,
      pass: ["Cannot tell", () => choose(null, false)],
      hint: "The predictions are hidden. Each row that you cannot tell widens the ranges.",
    });
    put(
      element,
      h("progress", { max: size, value: size - waiting, "aria-label": "Rows checked" }),
      shown.element,
    );
  }

  const learned = () => (element.querySelector("input") ? null : refresh());
  return { refresh, learned, press: (event) => shown?.press(event) };
}
