// Many rows at once: the surest of a class, or the hits of a search.

import { call, complain, state, step } from "../api.js";
import {
  bdi,
  button,
  chance,
  counted,
  field,
  form,
  h,
  key,
  link,
  message,
  note,
  put,
  section,
} from "../dom.js";
import { inBrief } from "../rows.js";

const GLANCE = 600; // milliseconds, so that a double press accepts no rows unseen

export function many(element) {
  const select = h("select", { onchange: () => refresh().catch(complain) });
  const search = h("input", { type: "search", placeholder: "Any words" });
  const results = h("div.stack");
  const controls = form(
    () => refresh().catch(complain),
    h(
      "div.actions",
      field("Class", select),
      field("Only rows that contain", search),
      h("button.plain", "Search"),
    ),
  );
  let hasRows = false;
  let requests = 0;

  function grid(name, { cards, hits }) {
    const boxes = new Map(
      cards.map(({ row, place }) => [
        row,
        h("input", { type: "checkbox", checked: true, "aria-label": place }),
      ]),
    );
    const rowsWith = (isTicked) => [...boxes.keys()].filter((row) => boxes.get(row).checked === isTicked);
    const save = button("main", () =>
      step("label", { rows: rowsWith(true), label: name, passed: rowsWith(false) }, refresh),
    );
    save.disabled = true;
    setTimeout(() => save.removeAttribute("disabled"), GLANCE);
    const recount = () =>
      put(save, `Label ${counted(rowsWith(true).length, "row")} as `, bdi(name), " ", key("Enter"));
    const tick = (isTicked) => () => {
      for (const box of boxes.values()) box.checked = isTicked;
      recount();
    };
    const lead = (card) =>
      h("span.tick", boxes.get(card.row), card.chance !== null && h("span.quiet", chance(card.chance)));
    const list = inBrief(cards, "Sure", lead);
    list.addEventListener("click", ({ target }) => {
      const box = target.closest(".item")?.querySelector("input");
      if (box && box !== target) box.checked = !box.checked;
      recount();
    });
    recount();
    return section(
      ["Untick the rows that are not ", bdi(name)],
      note(
        `${cards.length < hits ? `The surest ${cards.length} of ` : ""}${counted(hits, "row")}. Unticked rows come up next under Label.`,
      ),
      h(
        "div.actions.sticky",
        save,
        button("plain", tick(true), "Tick all"),
        button("plain", tick(false), "Untick all"),
      ),
      list,
    );
  }

  function nothing(name, words) {
    if (words) return message("No unlabelled row has those words");
    if (!state.status.estimate)
      return message(
        "There are no predictions yet",
        note("Search for rows, or label some of two classes first."),
      );
    return message(["No other row is predicted to be ", bdi(name)]);
  }

  async function refresh() {
    const [names, before, request] = [
      state.status.classes.map((each) => each.name),
      select.value,
      ++requests,
    ];
    if (!names.length) {
      put(element, message("There is no class yet", h("div.actions", link("classes", "Name the classes"))));
      return;
    }
    put(
      select,
      names.map((name) => h("option", { value: name, selected: name === before }, name)),
    );
    const [name, words] = [select.value, search.value.trim()];
    const found = await call("grid", { label: name, words });
    if (request !== requests) return;
    hasRows = found.cards.length > 0;
    put(results, hasRows ? grid(name, found) : nothing(name, words));
    if (!results.isConnected) put(element, h("section", controls), results);
    if (document.activeElement === search) results.querySelector("input")?.focus();
  }

  function press(event) {
    if (!hasRows || event.target.matches("form *, .scroll")) return false;
    const boxes = [...results.querySelectorAll("input")];
    const top = (box) => box.closest(".item").getBoundingClientRect().top;
    const across = boxes.filter((box) => top(box) === top(boxes[0])).length;
    const move = { ArrowDown: across, ArrowUp: -across, ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (move) boxes[boxes.includes(event.target) ? boxes.indexOf(event.target) + move : 0]?.focus();
    if (event.key === "Enter" && !event.repeat) results.querySelector("button").click();
    return Boolean(move) || event.key === "Enter";
  }

  return { refresh, press, learned: () => (hasRows ? null : refresh()) };
}
