// The overview's axes. Each has `title`, `ticks` as [value, text], `share(value)` from 0 to 1, and `value(share)`.

const DAY_S = 86400, LONGEST_IN_SECONDS = 0.25 * DAY_S;
const MARGIN = 0.05;

function extent(values, isUsable) {
  let low = Infinity, high = -Infinity;
  for (let i = 0; i < values.length; i++) {
    if (!isUsable(values[i])) continue;
    low = Math.min(low, values[i]);
    high = Math.max(high, values[i]);
  }
  return low <= high ? [low, high] : [1, 1];
}

function scale([low, high], forward, back, leastSpan) {
  const middle = (forward(low) + forward(high)) / 2;
  const span = Math.max(forward(high) - forward(low), leastSpan) * (1 + 2 * MARGIN);
  return {
    share: (value) => (forward(value) - middle) / span + 0.5,
    value: (share) => back(middle + (share - 0.5) * span),
  };
}

const plain = (value) => String(Number(value.toPrecision(11)));

function evenTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** 1, 2 and 5 times the powers of ten, or the powers alone if those are too many, or even steps if too few. */
function withDecades(axis, title, most) {
  const [low, high] = [Math.max(axis.value(0), 0), axis.value(1)];
  const within = (factors) =>
    Array.from({ length: 14 }, (_, i) => factors.map((factor) => factor * 10 ** (i - 6)))
      .flat()
      .filter((value) => value >= Math.max(low, axis.smallest ?? 0) && value <= high);
  const fine = within([1, 2, 5]);
  const values = fine.length < 3 ? evenTicks(low, high, most) : fine.length > most ? within([1]) : fine;
  return { ...axis, title, ticks: values.map((value) => [value, plain(value)]) };
}

/** Logarithmic, but linear near zero, where interference gathers. */
export function dmScale(list, mostTicks) {
  const knee = 10;
  const axis = scale(extent(list.dm, Number.isFinite), (dm) => Math.asinh(dm / knee), (x) => knee * Math.sinh(x), 0.01);
  const made = withDecades({ ...axis, smallest: knee }, "DM", mostTicks);
  if (axis.share(0) >= 0) made.ticks.push([0, "0"]);
  return made;
}

export function acrossScale(list, mostTicks) {
  if (list.kind === "pulsars") {
    const periods = extent(list.across, (period) => period > 0);
    return withDecades(scale(periods, Math.log, Math.exp, 1e-5), "Period (s)", mostTicks);
  }
  const axis = scale(extent(list.across, Number.isFinite), (mjd) => mjd, (mjd) => mjd, 0.1 / DAY_S);
  const [low, high] = [axis.value(0), axis.value(1)];
  const [start] = extent(list.start, Number.isFinite);
  if ((high - start) * DAY_S > LONGEST_IN_SECONDS) {
    return { ...axis, title: "MJD", ticks: evenTicks(low, high, mostTicks / 1.6).map((mjd) => [mjd, plain(mjd)]) };
  }
  const seconds = evenTicks((low - start) * DAY_S, (high - start) * DAY_S, mostTicks);
  const ticks = seconds.map((second) => [start + second / DAY_S, plain(second)]);
  return { ...axis, title: `Seconds since MJD ${start.toFixed(6)}`, ticks };
}
