// A row beside its classes: the layout and the keys that labelling, reviewing and checking share.

import { chooser } from "./chooser.js";
import { button, h, key } from "./dom.js";

/** `pass` is the text and the action of the right arrow. */
export function desk({ card, question, chances = [], choose, pass: [passText, pass], hint }) {
  const classes = chooser(chances, choose);
  const element = h(
    "div.desk",
    card,
    h(
      "section.side",
      h("h2", question),
      classes.element,
      h("div.actions", button("plain", pass, passText, " ", key("→"))),
      h("p.hint", hint),
    ),
  );

  function press(event) {
    if (event.key !== "ArrowRight" || event.target.value) return classes.press(event);
    if (!event.repeat) pass();
    return true;
  }

  return { element, press };
}
