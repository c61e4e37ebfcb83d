// Requests to `pulsesift review`. A failure's message is fit to show.

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("pulsesift review does not answer. Has it ended, or has the tunnel closed?");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const about = await (await ask("about")).json();

/** A typed array for each of `about.columns`, with their `length` and the `total` that passed the filters. */
export async function fetchList(kind, filters) {
  const response = await ask(`${kind}?${filters}`);
  const numbers = new Float64Array(await response.arrayBuffer());
  const length = numbers.length / about.columns.length;
  const columns = about.columns.map((name, i) => [name, numbers.subarray(i * length, (i + 1) * length)]);
  return { kind, length, total: Number(response.headers.get("X-Total")), ...Object.fromEntries(columns) };
}

export async function fetchCards(kind, ids) {
  return (await ask(`${kind}/cards?${ids.map((id) => `id=${id}`).join("&")}`)).json();
}

export async function fetchPlot(kind, id) {
  return (await ask(`${kind}/${id}/plot`)).blob();
}

/** Labels go by number, with 0 for none. Returns the one that was replaced. */
export async function saveLabel(kind, id, label) {
  const body = JSON.stringify(about.labels[label - 1] ?? null);
  const headers = { "Content-Type": "application/json" };
  const { before } = await (await ask(`${kind}/${id}/label`, { method: "PUT", headers, body })).json();
  return about.labels.indexOf(before) + 1;
}
