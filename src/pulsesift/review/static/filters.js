// The row of filters. Its values are the query that the server gets.

import { byId, counted } from "./dom.js";
import { about } from "./server.js";

const TYPING_MS = 250;
const form = byId("filters");
const fields = [...form.elements].filter((field) => field.name);
form.elements.label.append(...about.labels.map((label) => new Option(label)));

/** Set the row up for a kind of candidate, with these values and defaults for the rest. */
export function resetFilters(kind, values = {}) {
  const { accepted, rejected, reasons, orders } = about.kinds[kind];
  const choice = (text, count, value = text) => new Option(`${text} (${counted(count)})`, value);
  const because = Object.assign(document.createElement("optgroup"), { label: "Rejected because" });
  because.append(...reasons.map(([reason, count]) => choice(reason, count, `reason:${reason}`)));
  const shows = [choice("accepted", accepted), choice("rejected", rejected), choice("all", accepted + rejected)];
  form.elements.show.replaceChildren(...shows, ...(rejected ? [because] : []));
  form.elements.order.replaceChildren(...orders.map((order) => new Option(order)));
  byId("across").textContent = kind === "bursts" ? "MJD" : "P (s)";
  form.reset();
  setFilters(values);
}

export function setFilters(values) {
  for (const field of fields) {
    if (field.name in values) field.value = values[field.name];
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
}

/** The filters that differ from their defaults, which are highlighted. */
export function readFilters() {
  const chosen = fields.filter((field) => field.classList.toggle("set", Boolean(field.selectedIndex ?? field.value)));
  return Object.fromEntries(chosen.map(({ name, value }) => [name, value]));
}

export function watchFilters(onChange) {
  let timer;
  const apply = () => {
    clearTimeout(timer);
    timer = null;
    if (form.reportValidity()) onChange();
  };
  form.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => form.checkValidity() && apply(), TYPING_MS);
  };
  // After a choice with the mouse, the next key is meant for the gallery.
  let isByMouse = false;
  form.onpointerdown = () => (isByMouse = true);
  form.onchange = ({ target }) => {
    if (!target.matches("select")) return;
    if (isByMouse) target.blur();
    apply();
  };
  form.onkeydown = (event) => {
    isByMouse = false;
    if (!["Enter", "Escape"].includes(event.key) || !event.target.name) return;
    event.preventDefault();
    if (timer) apply();
    if (form.checkValidity()) event.target.blur();
  };
}
