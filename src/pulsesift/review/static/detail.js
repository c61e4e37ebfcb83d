// The current candidate, large.

import { byId, element, tinted } from "./dom.js";
import { about } from "./server.js";

let shown;

/** `entry` is from the supply. Parts that have not changed are kept, and with them any selected text. */
export function showDetail({ card, url, excuse }, label) {
  if (!shown || url !== shown.url || excuse !== shown.excuse) {
    const plot = url && Object.assign(new Image(), { src: url, alt: "The candidate's diagnostic plot" });
    byId("plot").replaceChildren(plot || element("div", "absent", excuse ?? "Drawing…"));
  }
  if (!shown || card !== shown.card || label !== shown.label) {
    byId("heading").replaceChildren(...(card ? heading(card, label) : []));
    byId("facts").replaceChildren(
      ...(card?.facts ?? []).map(([title, text]) =>
        element("div", "", element("dt", "", title), element("dd", "name", text)),
      ),
    );
  }
  shown = { card, url, excuse, label };
}

function heading(card, label) {
  return [
    Object.assign(element("span", "name", card.file || "A fold without a file"), { title: card.path }),
    ...card.names.map(([title, name]) => element("span", "name aside", `${title} ${name}`)),
    card.known && element("span", "note known", `Matches ${card.known}`),
    card.reason && element("span", "note", `Rejected: ${card.reason}`),
    card.is_gone && element("span", "note", "The file has gone"),
    tinted(element("span", "tag", about.labels[label - 1] ?? ""), label),
  ].filter(Boolean);
}
