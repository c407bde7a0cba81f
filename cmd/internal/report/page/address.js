// Keeps the view in the page's address, so that it outlasts a reload and can be sent to someone.

/**
 * A part of the page whose state is kept. It saves only what differs from how it starts.
 * @typedef {{save(state: URLSearchParams): void, restore(state: URLSearchParams): void}} Kept
 */

/** @type {Kept[]} */
const kept = [];

/** @param {Kept} part */
export function keep(part) {
  kept.push(part);
  const restore = () => part.restore(new URLSearchParams(location.hash.slice(1)));
  addEventListener("popstate", restore);
  restore();
}

/** Makes the present view a step in the browser's history. */
export function remember() {
  const state = new URLSearchParams();
  for (const part of kept) part.save(state);
  if (String(state) !== location.hash.slice(1)) history.pushState(null, "", `#${state}`);
}

/**
 * Returns a number of the address, which anyone may have edited.
 * @param {URLSearchParams} state
 * @param {string} key
 * @param {number} otherwise
 */
export function numberIn(state, key, otherwise) {
  const number = Number(state.get(key) || NaN);
  return Number.isFinite(number) ? number : otherwise;
}
