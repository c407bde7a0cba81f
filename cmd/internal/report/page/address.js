// Keeps the view in the page's address, so that it outlasts a reload and can be sent to someone.
import { firstChart, reveal } from "./canvas.js";

/**
 * A part of the page whose state is kept. It saves only what differs from how it starts.
 * @typedef {{card: HTMLElement, save(state: URLSearchParams): void, restore(state: URLSearchParams): void}} Kept
 */

/** @type {Kept[]} */
const kept = [];
/** @type {Map<number, Element>} what last had the focus in each step of the history, whose state is its key here */
const focused = new Map();
/** Set when the present step of the history is to be written over. */
let undone = false;

/** @param {Kept[]} parts all that there are */
export function keep(parts) {
  kept.push(...parts);
  addEventListener("focusin", ({ target }) => target instanceof Element && focused.set(history.state, target));
  addEventListener("popstate", () => (history.state ? goBack() : arrive()));
  arrive();
}

function addressed() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {Kept[]} parts */
function stateOf(parts) {
  const state = new URLSearchParams();
  for (const part of parts) part.save(state);
  return state;
}

/** @param {URLSearchParams} state */
function restore(state) {
  for (const part of kept) part.restore(state);
}

/** Shows the view of an address that was opened or pasted, and scrolls to it. */
function arrive() {
  history.replaceState(history.state ?? Math.random(), "");
  restore(addressed());
  const place = document.getElementById(addressed().get("at") ?? "") ?? kept.find((part) => String(stateOf([part])))?.card;
  // A card's heading says what it shows, and whether that is simulated.
  if (place) reveal(place.matches(".card") ? (place.closest("section") ?? place) : place, firstChart(place));
}

/** The browser itself scrolls back. */
function goBack() {
  restore(addressed());
  const element = focused.get(history.state);
  if (element instanceof HTMLElement) element.focus({ preventScroll: true });
}

/**
 * Makes the present view a step in the browser's history, if it has changed.
 * @param {Element} place what the reader is looking at
 * @param {boolean} isJump set if the page is about to scroll there, which is a change too
 */
export function remember(place, isJump = false) {
  const [state, before] = [stateOf(kept), addressed()];
  before.delete("at");
  if (!isJump && !undone && String(state) === String(before)) return;
  state.set("at", place.id);
  history[undone ? "replaceState" : "pushState"](Math.random(), "", `#${state}`);
  undone = false;
  if (document.activeElement) focused.set(history.state, document.activeElement);
}

/**
 * Makes a change, and returns the function that takes it back. The next call of remember then takes its step in the history.
 * @param {() => void} change
 */
export function undoable(change) {
  const [state, step] = [stateOf(kept), history.state];
  change();
  return () => {
    undone = history.state !== step;
    restore(state);
  };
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
