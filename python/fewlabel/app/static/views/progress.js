// What the model makes of its own work. None of it is measured.

import { call, state } from "../api.js";
import {
  bdi,
  between,
  chance,
  count,
  counted,
  figures,
  h,
  link,
  message,
  note,
  put,
  range,
  section,
  svg,
  tile,
} from "../dom.js";
import { inBrief } from "../rows.js";

const [WIDTH, HEIGHT] = [480, 220];
const WORTHWHILE = 0.01; // a gain in accuracy

/** `history` has, for each fit, the labels, the accuracy and its interval. */
function curve(history) {
  const most = Math.max(4 * Math.ceil(history.at(-1)[0] / 4), 4);
  const points = (column) => history.map((fit) => `${(WIDTH * fit[0]) / most},${HEIGHT * (1 - fit[column])}`);
  const ticks = [0, 1, 2, 3, 4].map((at) => [
    svg("path", { class: "grid", d: `M0 ${(HEIGHT * at) / 4}h${WIDTH}` }),
    svg("text", { x: -8, y: (HEIGHT * at) / 4 + 4, "text-anchor": "end" }, `${100 - 25 * at}%`),
    svg("text", { x: (WIDTH * at) / 4, y: HEIGHT + 18, "text-anchor": "middle" }, count((most * at) / 4)),
  ]);
  const [x, y] = points(1).at(-1).split(",");
  return svg(
    "svg",
    {
      class: "plot",
      viewBox: `-48 -12 ${WIDTH + 72} ${HEIGHT + 58}`,
      role: "img",
      "aria-label": "Estimated accuracy against labels",
    },
    ticks,
    svg("text", { x: WIDTH / 2, y: HEIGHT + 40, "text-anchor": "middle" }, "Labels"),
    svg("polygon", { points: [...points(3), ...points(2).reverse()].join(" ") }),
    svg("polyline", { points: points(1).join(" ") }),
    svg("circle", { cx: x, cy: y, r: 4 }),
  );
}

function totalsTable(totals) {
  const labels = new Map(state.status.classes.map((each) => [each.name, each.labels]));
  const most = Math.max(...totals.map(([, own]) => own[2]));
  const row = ([name, [expected, low, high]]) => [
    [bdi(name), range("estimated", expected, low, high, most)],
    count(labels.get(name) ?? 0),
    [count(expected), h("small", between(low, high, count))],
  ];
  return figures(["Class", "Labelled", "Among the rest"], totals.map(row));
}

function advice([labels, gain]) {
  const verdict =
    gain < WORTHWHILE ? "That is little, so this is a good time to verify." : "More labels should pay.";
  return tile(
    "plain",
    `The next ${counted(labels, "label")}`,
    `+${(100 * gain).toFixed(1)}`,
    `points of accuracy, roughly. ${verdict}`,
  );
}

export function progress(element) {
  async function refresh() {
    const found = await call("progress");
    const { estimate, labeled } = state.status;
    const subject = labeled < state.table.rows ? "the predictions" : "predictions for new rows";
    const reading = [...found.notes, ...found.columns.map(([name, how]) => [h("b", bdi(name)), `: ${how}`])];
    put(
      element,
      estimate
        ? h(
            "div.tiles",
            tile(
              "first",
              "Estimated accuracy",
              chance(estimate.accuracy),
              `of ${subject}; probably ${between(...estimate.interval)}. Verify measures it.`,
            ),
            tile("plain", "Labelled", count(labeled), `of ${counted(state.table.rows, "row")}.`),
            found.next_gain && advice(found.next_gain),
          )
        : message(
            "There is no estimate yet",
            note("It takes labels of two classes or, with text, their names."),
          ),
      found.cautions.map((text) => h("p.caution", h("b", "Take care. "), text)),
      estimate &&
        h(
          "div.pair",
          found.history.length &&
            section("Estimated accuracy so far", note("The band is the 90% interval."), curve(found.history)),
          found.totals.length &&
            section("Estimated totals", note("With 90% ranges."), totalsTable(found.totals)),
        ),
      found.unreached &&
        section(
          `No label speaks for ${counted(found.unreached, "row")}`,
          note(
            "They may be of a class that has no label, or be blank or junk. Their predictions are guesses.",
          ),
          inBrief(found.examples),
          h("div.actions", link("label/unreached", "Label these")),
        ),
      reading.length &&
        section(
          "How the table was read",
          h(
            "ul.long",
            { tabindex: 0 },
            reading.map((text) => h("li", text)),
          ),
        ),
    );
  }

  return { refresh, learned: refresh };
}
