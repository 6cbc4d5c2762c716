// The frame around the views: their tabs, the project's status, the keys and undoing.

import { act, call, complain, events, Offline, state } from "./api.js";
import { bdi, between, chance, count, h, percent, put } from "./dom.js";
import { classes } from "./views/classes.js";
import { exports } from "./views/export.js";
import { label } from "./views/label.js";
import { many } from "./views/many.js";
import { progress } from "./views/progress.js";
import { review } from "./views/review.js";
import { verify } from "./views/verify.js";

// A view fills its element in `refresh(firstRow)`. It may have `press(event)`, and `learned()` for a new fit.
const VIEWS = {
  label: ["Label", label],
  many: ["Label many", many],
  review: ["Review", review],
  progress: ["Progress", progress],
  verify: ["Verify", verify],
  classes: ["Classes", classes],
  export: ["Export", exports],
};
const POLLS = { learning: 150, idle: 1500 }; // milliseconds

const part = (id) => document.getElementById(id);
let view = {};
let timer = 0;
let failure = null;

async function open() {
  const [wanted, variant] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "label";
  for (const tab of part("tabs").children)
    tab.setAttribute("aria-current", tab.hash === `#${name}` && "page");
  const element = h("div.stack", { "data-view": name });
  view = VIEWS[name][1](element, variant);
  put(part("view"), element).focus({ preventScroll: true });
  complain(null);
  await view.refresh().catch(complain);
}

function showStatus({ detail: old }) {
  const { table, status } = state;
  const isLearning = status.fitted < status.revision;
  clearTimeout(timer);
  timer = setTimeout(poll, isLearning ? POLLS.learning : POLLS.idle);
  if (!table || JSON.stringify(old) === JSON.stringify(status)) return;

  const { estimate, measured, undo } = status;
  put(
    part("summary"),
    h("span", h("b", count(status.labeled)), ` of ${count(table.rows)} labelled`),
    measured !== null
      ? h("span", "measured accuracy ", h("b", percent(measured)))
      : estimate &&
          h(
            "span",
            "estimated accuracy ",
            h("b", chance(estimate.accuracy)),
            ` (${between(...estimate.interval)})`,
          ),
  );
  put(part("badge-review"), status.suspects && count(status.suspects));
  put(part("badge-verify"), status.check?.waiting && count(status.check.waiting));
  put(
    part("warnings"),
    [...table.warnings, status.error].map((text) => text && h("p.caution", text)),
  );
  if (old?.revision !== status.revision) put(part("saved"), undo && ["Saved: ", bdi(undo.text)]);
  part("undo").hidden = !undo;
  put(part("learning"), isLearning && (status.fitted < 0 ? "Reading the rows…" : "Learning…"));
  if (old && old.fitted !== status.fitted) view.learned?.()?.catch(complain);
}

async function poll() {
  try {
    await call("status");
    if (failure instanceof Offline) complain(null);
  } catch (error) {
    complain(error);
    timer = setTimeout(poll, POLLS.idle);
  }
}

function undo() {
  return act(async () => {
    const last = state.status.undo;
    if (!last) return;
    const rows = await call("undo", { key: last.key });
    put(part("saved"), "Undone: ", bdi(last.text));
    part("view").focus({ preventScroll: true });
    await view.refresh(rows.length === 1 ? rows[0] : -1);
  });
}

function press(event) {
  const { key, target } = event;
  const isEditing =
    target.matches("textarea, select, input:not([type=checkbox])") &&
    (target.value || target.role !== "combobox");
  const hasCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  if (event.isComposing || (target.matches("a, button, summary") && key === "Enter")) return;
  const isUndo = hasCommand
    ? key.toLowerCase() === "z" && !event.shiftKey
    : key === "ArrowLeft" && !event.altKey && document.querySelector(".desk") && !target.matches(".scroll");
  if (isUndo && !isEditing) {
    event.preventDefault();
    if (!event.repeat) undo();
  } else if (!hasCommand && !event.altKey && view.press?.(event)) {
    event.preventDefault();
  }
}

async function start() {
  events.addEventListener("error", ({ detail }) => {
    failure = detail;
    put(part("alert"), detail?.message);
  });
  const tab = ([name, [title]]) =>
    h(
      "a",
      { href: `#${name}`, onclick: () => part("view").focus({ preventScroll: true }) },
      title,
      h("span.badge", { id: `badge-${name}` }),
    );
  put(part("tabs"), Object.entries(VIEWS).map(tab));
  state.table = await call("table");
  document.title = `${state.table.title} · fewlabel`;
  put(part("title"), bdi(state.table.title), state.table.sheet && h("small", " ", bdi(state.table.sheet)));
  events.addEventListener("status", showStatus);
  showStatus({});
  part("undo").addEventListener("click", undo);
  addEventListener("keydown", press);
  addEventListener("hashchange", open);
  await open();
}

start().catch(complain);
