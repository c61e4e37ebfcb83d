// Labels, saved in the order of their keys. The page shows one only when it is on disk.

import { byId, complain, counted, element, tinted } from "./dom.js";
import { about, saveLabel } from "./server.js";

export class Labelling {
  #queue = Promise.resolve();
  #pending = 0;
  #done = [];
  #buttons;

  /** `onSaved` gets a change, which has `kind`, `id` and `label`; `onReturn` gets one to go back to. */
  constructor(onChoice, onSaved, onReturn) {
    Object.assign(this, { onSaved, onReturn });
    this.#buttons = about.labels.map((name, i) => {
      const button = element("button", "", element("kbd", "", i + 1), ` ${name} `, element("small", ""));
      return Object.assign(tinted(button, i + 1), { onclick: () => onChoice(i + 1) });
    });
    byId("labels").append(...this.#buttons);
    Object.assign(byId("undo"), { onclick: () => this.undo(), disabled: true });
    addEventListener("beforeunload", (event) => this.#pending && event.preventDefault());
  }

  give(change) {
    this.#inTurn(async () => {
      const before = await this.#save(change, "Saved").catch(async (error) => {
        await this.onReturn(change);
        throw error;
      });
      this.#done.push({ ...change, label: before });
    });
  }

  undo() {
    this.#inTurn(async () => {
      if (!this.#done.length) return;
      await this.#save(this.#done.at(-1), "Undone");
      await this.onReturn(this.#done.pop());
    });
  }

  showCurrent(label) {
    this.#buttons.forEach((button, i) => {
      button.setAttribute("aria-pressed", label === i + 1);
      button.disabled = Boolean(about.read_only) || label === undefined;
    });
  }

  showTally(list) {
    const counts = Array(about.labels.length + 1).fill(0);
    for (const label of list.label) counts[label]++;
    byId("progress").textContent = `${counted(list.length - counts[0])} of ${counted(list.length)} labelled`;
    const parts = this.#buttons.map((button, i) => {
      button.lastChild.textContent = counts[i + 1] ? `×${counted(counts[i + 1])}` : "";
      const part = tinted(element("i", ""), i + 1);
      part.style.width = `${(100 * counts[i + 1]) / list.length}%`;
      return part;
    });
    byId("bar").replaceChildren(...parts);
  }

  async #save(change, word) {
    const before = await saveLabel(change.kind, change.id, change.label);
    byId("saved").textContent = `${word}: ${about.labels[change.label - 1] ?? "no label"}`;
    this.onSaved(change);
    return before;
  }

  #inTurn(step) {
    // A complaint stays until the next key, even if labels already in the queue are saved.
    if (!this.#pending++) complain("");
    this.#queue = this.#queue
      .then(step)
      .catch((error) => {
        byId("saved").textContent = "";
        complain(`The label was not saved: ${error.message}`);
      })
      .finally(() => {
        this.#pending--;
        byId("undo").disabled = !this.#done.length;
      });
  }
}
