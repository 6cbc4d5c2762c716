// Rows of the table: one in full, or several in brief.

import { state } from "./api.js";
import { bdi, h } from "./dom.js";

function cellsOf(card, wanted) {
  return state.table.columns
    .map(({ name, kind }, column) => ({ name, kind, column, text: card.cells[column] }))
    .filter((cell) => cell.kind === wanted);
}

function picture(card, { column, text }, size) {
  const onerror = (event) => event.target.replaceWith(h("p.missing", "This picture cannot be shown."));
  const image = h("img", { src: `picture/${size}/${column}/${card.row}`, alt: text, onerror });
  return h("figure", image, h("figcaption", bdi(text)));
}

export function inFull(card, ...remarks) {
  const [texts, fields] = [cellsOf(card, "text"), cellsOf(card, "field")];
  const cell = ({ name, text }) =>
    h("div", h("dt", bdi(name)), h("dd", { dir: "auto" }, text || h("span.quiet", "blank")));
  return h(
    "article.card",
    { "data-row": card.row, "aria-label": "The row", tabindex: 0 },
    h("p.place", card.place, remarks),
    cellsOf(card, "picture").map((each) => picture(card, each, "large")),
    texts.length && h("dl.texts", texts.map(cell)),
    fields.length && h("dl.fields", fields.map(cell)),
  );
}

/** As tiles if they have pictures, or else as a table. `lead` gives what stands before a row, under `heading`. */
export function inBrief(cards, heading = "", lead = () => null) {
  const { columns } = state.table;
  if (columns[0]?.kind === "picture") {
    const tile = (card) =>
      h(
        "div.item",
        { "data-row": card.row },
        picture(card, cellsOf(card, "picture")[0], "small"),
        lead(card),
      );
    return h("div.gallery", cards.map(tile));
  }
  const head = columns.map(({ name }) => h("th", { scope: "col" }, bdi(name)));
  const line = (card) =>
    h(
      "tr.item",
      { "data-row": card.row },
      heading && h("td.lead", lead(card)),
      card.cells.map((text, at) => h(`td.${columns[at].kind}`, { dir: "auto" }, text)),
    );
  const table = h(
    "table",
    h("thead", h("tr", heading && h("th", { scope: "col" }, heading), head)),
    h("tbody", cards.map(line)),
  );
  return h("div.scroll", { tabindex: 0 }, table);
}
