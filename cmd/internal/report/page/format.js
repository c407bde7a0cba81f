// Numbers and times as text.

/**
 * Writes a value to three digits: "184 Gb/s", "4%".
 * @param {number} value
 * @param {string} unit
 */
export function quantity(value, unit) {
  const rounded = Number(value.toPrecision(3));
  if (rounded === 0) return "0";
  if (unit === "s") return duration(value);
  if (unit === "%") return `${rounded}%`;
  const step = Math.min(Math.max(Math.floor(Math.log10(rounded) / 3), 0), 6);
  const suffix = ["", "k", "M", "G", "T", "P", "E"][step] + unit;
  const number = Number((rounded / 1000 ** step).toPrecision(3));
  return suffix === "" || suffix === "/s" ? number + suffix : `${number} ${suffix}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return "0";
  if (seconds >= 60) return elapsed(seconds, 1);
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

/** @param {number} step */
function decimalsOf(step) {
  return Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0), 6);
}

/**
 * Writes a time since the capture's start as --from takes it: "1h30m", "2.25s".
 * @param {number} seconds
 * @param {number} step the least difference that must show
 */
export function elapsed(seconds, step) {
  const decimals = decimalsOf(step);
  const total = Number(seconds.toFixed(decimals));
  const hours = Math.floor(total / 3600);
  const minutes = Math.floor(total / 60) % 60;
  const rest = total % 60;
  return (hours ? `${hours}h` : "") + (minutes ? `${minutes}m` : "") + (rest || !total ? `${rest.toFixed(decimals)}s` : "");
}

/**
 * Writes a date and time.
 * @param {number} ms since the epoch
 * @param {number} step the least difference, in seconds, that must show
 */
export function clock(ms, step) {
  const decimals = Math.min(decimalsOf(step), 3);
  return new Date(ms).toISOString().slice(0, decimals ? 20 + decimals : 19).replace("T", " ");
}

/**
 * Returns the least round number that is at least value.
 * @param {number} value
 * @param {number[]} leads the leading digits that count as round, up to 10
 */
export function roundUp(value, leads) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * (leads.find((lead) => lead * power >= value * (1 - 1e-9)) ?? 10);
}

/**
 * Returns the top of a scale that holds value, and has a round middle.
 * @param {number} value
 */
export function scaleTop(value) {
  return value > 0 ? roundUp(value, [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8]) : 1;
}
