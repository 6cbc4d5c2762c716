// Adding, describing, renaming and merging classes.

import { act, call, state } from "../api.js";
import { bdi, button, counted, field, form, h, note, put, section } from "../dom.js";

const COLON = /:(?![\d/])(.*)/s; // but not that of 1:1

/** A class on each line, perhaps as "name: what it means". A single line may list several, with commas. */
function parse(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const items = lines.length === 1 && !COLON.test(lines[0]) ? lines[0].split(",") : lines;
  const pairs = items.filter((item) => item.trim()).map((item) => item.split(COLON));
  return Object.fromEntries(pairs.map(([name, description = ""]) => [name, description]));
}

/** What was typed stays if it is refused. */
function submit(name, values, done) {
  return act(async () => {
    await call(name, values);
    document.querySelector("main").focus({ preventScroll: true });
    await done();
  });
}

export function namingForm(action, done, ...others) {
  const text = h("textarea", {
    rows: 5,
    required: true,
    placeholder: "billing\ndelivery\nlogin: cannot sign in",
  });
  return form(
    () => submit("add_classes", { named: parse(text.value) }, done),
    field("One on each line. After a colon, you may say what it means.", text),
    h("div.actions", h("button.main", action), others),
  );
}

export function classes(element) {
  function editor({ name, description, labels }) {
    const [typed, meaning] = [name, description].map((value, at) =>
      h("input", { type: "text", value, required: !at }),
    );
    const others = state.status.classes.filter((other) => other.name !== name);
    const into = h(
      "select",
      { required: true },
      h("option", { value: "" }, "Choose a class"),
      others.map((other) => h("option", { value: other.name }, other.name)),
    );
    const merge = (other) => submit("merge", { old: name, new: other }, refresh);
    return [
      form(
        () => submit("rename", { old: name, new: typed.value, description: meaning.value }, refresh),
        h("div.actions", field("Name", typed), field("What it means", meaning), h("button.main", "Save")),
      ),
      form(
        () => merge(into.value),
        h(
          "div.actions",
          others.length && [field("Merge into", into), h("button.plain", "Merge")],
          !labels && button("plain", () => merge(null), "Remove"),
        ),
      ),
      state.status.check &&
        note("Merging or removing a class ends the random check, which is of the classes as they are."),
    ];
  }

  function item(own) {
    const [about, body] = [
      [counted(own.labels, "label"), own.description].filter(Boolean).join(" · "),
      h("div"),
    ];
    const ontoggle = ({ target }) => put(body, target.open && editor(own));
    return h(
      "details",
      { name: "class", ontoggle },
      h("summary", h("b", bdi(own.name)), " ", h("span.quiet", about)),
      body,
    );
  }

  async function refresh() {
    const { classes: all } = state.status;
    put(
      element,
      h(
        "div.pair",
        all.length && section("Classes", note("Open one to rename, describe or merge it."), all.map(item)),
        section(
          "Add classes",
          note("With text, a telling name or description helps the model."),
          namingForm("Add", refresh),
        ),
      ),
    );
  }

  return { refresh };
}
