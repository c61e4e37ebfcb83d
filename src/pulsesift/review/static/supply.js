// Cards and plots, fetched before they are needed, the most urgent first.

import { byId, complain } from "./dom.js";
import { fetchCards, fetchPlot } from "./server.js";

const MOST_KEPT = 400;
const NO_PLOT = 422;

export class Supply {
  #entries = new Map();
  #wanted = [];
  #busy = new Set();

  /** `onArrival` is called whenever there is more to show. */
  constructor(onArrival) {
    this.onArrival = onArrival;
  }

  /** What has arrived of `card`, and of the plot's `url` or the `excuse` for having none. */
  of(kind, id) {
    const key = `${kind}/${id}`;
    const entry = this.#entries.get(key) ?? { kind, id };
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return entry;
  }

  /** Replaces earlier wishes, so that paging quickly leaves no backlog. */
  want(kind, ids) {
    this.#wanted = [...new Set(ids)].map((id) => this.of(kind, id));
    for (const [key, entry] of this.#entries) {
      if (this.#entries.size <= Math.max(MOST_KEPT, ids.length)) break;
      URL.revokeObjectURL(entry.url);
      this.#entries.delete(key);
    }
    this.#repeat(this.#nextCards);
    this.#repeat(this.#nextPlot);
  }

  async #repeat(step) {
    if (this.#busy.has(step)) return;
    this.#busy.add(step);
    try {
      while (await step.call(this)) this.onArrival();
    } catch (error) {
      // Word of a label that was not saved matters more.
      if (byId("problem").hidden) complain(error.message);
    }
    this.#busy.delete(step);
  }

  async #nextCards() {
    const lacking = this.#wanted.filter((entry) => !entry.card);
    if (!lacking.length) return false;
    const cards = await fetchCards(lacking[0].kind, lacking.map((entry) => entry.id));
    lacking.forEach((entry, i) => (entry.card = cards[i]));
    return true;
  }

  async #nextPlot() {
    const entry = this.#wanted.find(({ url, excuse }) => !url && !excuse);
    if (!entry) return false;
    try {
      entry.url = URL.createObjectURL(await fetchPlot(entry.kind, entry.id));
    } catch (error) {
      // A lost connection is worth another try, and a plot that cannot be drawn is not.
      if (!(error.status >= NO_PLOT)) throw error;
      entry.excuse = error.message;
    }
    return true;
  }
}
