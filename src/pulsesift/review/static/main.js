// The list under review, the place in it, and the keys.

import { showDetail } from "./detail.js";
import { byId, complain, counted, element } from "./dom.js";
import { readFilters, resetFilters, setFilters, watchFilters } from "./filters.js";
import { Gallery } from "./gallery.js";
import { Labelling } from "./labelling.js";
import { Overview } from "./overview.js";
import { about, fetchList } from "./server.js";
import { Supply } from "./supply.js";

const AHEAD = 3;
const REST_MS = 300;
const main = document.querySelector("main");
const kinds = Object.keys(about.kinds);
/** The filters and candidate at which each kind was left. */
const left = {};
let kind, list, current = 0, loads = 0, restTimer;

const supply = new Supply(show);
const gallery = new Gallery(go, () => go(current));
const overview = new Overview(go, (limits) => {
  setFilters(limits);
  load(list.id[current]);
});
const labelling = new Labelling(label, showSaved, returnTo);

/** List what passes the filters, and go to the candidate with this id if it is among them. */
async function load(id) {
  const turn = ++loads, filters = readFilters();
  main.ariaBusy = "true";
  try {
    const loaded = await fetchList(kind, new URLSearchParams(filters));
    if (turn !== loads) return;
    list = { ...loaded, filters };
    complain("");
    overview.draw(list);
    labelling.showTally(list);
    go(list.id.indexOf(id));
  } catch (error) {
    complain(error.message);
  }
  if (turn === loads) main.ariaBusy = "false";
}

function open(chosen, { id, ...filters } = left[chosen] ?? {}) {
  kind = chosen;
  for (const tab of byId("kinds").children) tab.setAttribute("aria-pressed", tab.value === kind);
  resetFilters(kind, filters);
  return load(Number(id));
}

const pageStart = () => current - (current % gallery.size);
const idsFrom = (first, count) => [...list.id.subarray(first, first + count)];

function go(index) {
  if (!list) return;
  current = Math.max(Math.min(index, list.length - 1), 0);
  supply.want(list.kind, [...idsFrom(current, AHEAD), ...idsFrom(pageStart(), 2 * gallery.size)]);
  left[list.kind] = { ...list.filters, id: list.id[current] ?? "" };
  clearTimeout(restTimer);
  const place = `#${new URLSearchParams({ kind: list.kind, ...left[list.kind] })}`;
  // Browsers limit how often the address may change.
  restTimer = setTimeout(() => history.replaceState(null, "", place), REST_MS);
  show();
}

function show() {
  const first = pageStart();
  const entries = idsFrom(first, gallery.size).map((id) => supply.of(list.kind, id));
  gallery.show(list, first, entries, current);
  showDetail(entries[current - first] ?? { excuse: whyEmpty() }, list.label[current]);
  labelling.showCurrent(list.label[current]);
  overview.mark(current);
  const beyond = list.total > list.length ? `, the first of ${counted(list.total)}: narrow the filters` : "";
  byId("place").textContent = list.length ? `${counted(current + 1)} of ${counted(list.length)}${beyond}` : "";
  byId("previous").disabled = !first;
  byId("next").disabled = first + gallery.size >= list.length;
}

function whyEmpty() {
  const { accepted, rejected } = about.kinds[list.kind];
  if (Object.keys(list.filters).length) return "Nothing passes these filters. Press C to clear them.";
  if (rejected && !accepted) return "Nothing was accepted. Choose “rejected” under Show to see the rest.";
  return `This folder holds no ${list.kind}.`;
}

function label(number) {
  if (!list?.length || about.read_only) return;
  labelling.give({ kind: list.kind, id: list.id[current], label: number, filters: list.filters });
  if (number) go(current + 1);
}

const indexOf = (change) => (change.kind === list.kind ? list.id.indexOf(change.id) : -1);

function showSaved(change) {
  const index = indexOf(change);
  if (index < 0) return;
  list.label[index] = change.label;
  overview.redraw(index);
  labelling.showTally(list);
  show();
}

async function returnTo(change) {
  if (indexOf(change) >= 0) go(indexOf(change));
  else await open(change.kind, { ...change.filters, id: change.id });
}

function nextUnlabelled() {
  const found = [list.label.indexOf(0, current + 1), list.label.indexOf(0)].find((index) => index >= 0);
  go(found ?? current);
}

const moves = {
  ArrowLeft: () => go(current - 1),
  ArrowRight: () => go(current + 1),
  ArrowUp: () => go(current - gallery.columns),
  ArrowDown: () => go(current + gallery.columns),
  PageUp: () => go(pageStart() - gallery.size),
  PageDown: () => go(pageStart() + gallery.size),
  Home: () => go(0),
  End: () => go(Infinity),
  n: nextUnlabelled,
};
/** These act once, however long the key is held. */
const commands = {
  ...Object.fromEntries(["", ...about.labels].map((_, number) => [number, () => label(number)])),
  z: () => labelling.undo(),
  f: () => main.classList.toggle("full"),
  Escape: () => main.classList.remove("full"),
  t: () => open(kinds.find((other) => other !== kind)),
  c: () => open(kind, { id: list?.id[current] }),
  "/": () => byId("filters").elements.text.select(),
  "?": () => byId("keys").showModal(),
};

addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  const action = moves[key] ?? commands[key];
  if (!action || isBrowsers || byId("keys").open || event.target.matches("input, select")) return;
  event.preventDefault();
  if (key in moves || !event.repeat) action();
});
const clicks = { previous: moves.PageUp, next: moves.PageDown, clear: commands.c, help: commands["?"] };
for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
byId("plot").ondblclick = commands.f;
watchFilters(load);

document.title = `${about.folder} · pulsesift review`;
byId("folder").textContent = about.folder;
Object.assign(byId("read-only"), { textContent: `Read-only. ${about.read_only}`, hidden: !about.read_only });
for (const name of kinds) {
  const tab = element("button", "", `${name} ${counted(about.kinds[name].accepted)}`);
  byId("kinds").append(Object.assign(tab, { value: name, onclick: () => open(name) }));
}
const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const having = (count) => kinds.find((name) => about.kinds[name][count]);
open(kinds.includes(asked.kind) ? asked.kind : (having("accepted") ?? having("rejected") ?? kinds[0]), asked);
