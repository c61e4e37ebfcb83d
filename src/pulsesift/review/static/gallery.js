// One page of thumbnails, which are cut from the plots.

import { byId, element, tinted } from "./dom.js";
import { about } from "./server.js";

const CARD_WIDTH = 132, CARD_HEIGHT = 150, MOST_EACH_WAY = 8;
const FRAME = 2;

export class Gallery {
  #root = byId("gallery");
  #shown = [];
  columns = 1;
  size = 1;

  constructor(onPick, onResize) {
    this.onPick = onPick;
    new ResizeObserver(([{ contentRect: { width, height } }]) => {
      if (!width) return;
      const fitting = (room, each) => Math.min(Math.max(Math.floor(room / each), 1), MOST_EACH_WAY);
      this.columns = fitting(width, CARD_WIDTH);
      this.size = this.columns * fitting(height, CARD_HEIGHT);
      this.#root.style.setProperty("--columns", this.columns);
      this.#root.style.setProperty("--rows", this.size / this.columns);
      onResize();
    }).observe(this.#root);
  }

  /** `entries` are those of the list's candidates from `first` on. Cards that have not changed are kept. */
  show(list, first, entries, current) {
    this.#shown.splice(entries.length).forEach(({ node }) => node.remove());
    entries.forEach((entry, i) => {
      const index = first + i, old = this.#shown[i];
      const key = [entry.kind, entry.id, !entry.card, entry.url, entry.excuse, list.label[index]].join();
      if (old?.key !== key) {
        const node = card(entry, list.label[index]);
        if (old) old.node.replaceWith(node);
        else this.#root.append(node);
        this.#shown[i] = { key, node };
      }
      this.#shown[i].node.setAttribute("aria-current", index === current);
      this.#shown[i].node.onclick = () => this.onPick(index);
    });
  }
}

function card({ kind, card, url, excuse }, label) {
  const { crops, caption } = about.kinds[kind];
  const thumbnail = element("div", "thumbnail");
  if (url) thumbnail.append(...crops.map((crop) => cut(url, crop)));
  else if (excuse) thumbnail.append(element("div", "absent", card?.reason || "No plot"));
  const made = element("div", "card", thumbnail, element("span", "tag", about.labels[label - 1] ?? ""));
  if (card) {
    const facts = Object.fromEntries(card.facts);
    const named = (title) => (title in facts ? `${title} ${facts[title]}` : "");
    const line = (left, right) => element("p", "", element("span", "name", left), element("span", "", right));
    const remark = card.reason ? "rejected" : card.known || facts.Score || "";
    made.append(line(named("DM"), named("S/N")), line(facts[caption] ?? "", remark));
    made.title = [card.file, card.reason].join("\n").trim();
  }
  return tinted(made, label);
}

function cut(url, [left, top, width, height]) {
  const [frame, image] = ["svg", "image"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  frame.setAttribute("viewBox", [left + FRAME, top + FRAME, width - 2 * FRAME, height - 2 * FRAME].join(" "));
  frame.setAttribute("preserveAspectRatio", "none");
  image.setAttribute("href", url);
  frame.append(image);
  return frame;
}
