// The stretch that some charts show together, and the cursor that they share. The mouse, a finger and the keyboard move both.
import { numberIn, remember, undoable } from "./address.js";
import { element, themed } from "./canvas.js";

const shortestDrag = 4;

/** @typedef {{top: number, height: number, count: number}} Rows */
/** @typedef {{column: number, row: number, canvas: HTMLElement, stop?: number}} Pointer whose stop is set if a key led there */

/** Sends "zoom" when its stretch changes, "point" when the cursor moves, and "pick" on a click. */
export class View extends EventTarget {
  /** @type {HTMLElement[]} the card's, and that of a ruler which sticks above it */
  #cursors;
  #marker = element("div", "marker");
  /** @type {number | null} the column in which a drag began */
  #anchor = null;
  #dragged = false;
  /** @type {Pointer | null} where the cursor was before a press, which may turn out to scroll the page */
  #beforePress = null;
  /** Takes back what the last click picked, if that turns out to be half a double click. */
  #unpick = () => {};
  /** @type {Map<Element, Rows>} the charts that have rows */
  rows = new Map();
  /** @type {Pointer | null} */
  pointer = null;
  /** The plot's left edge and width, in pixels. A column is one pixel wide. */
  left = 0;
  width = 1;
  start = 0;
  end = 1;
  from = 0;
  to = 1;
  /** @type {number[]} for a chart of steps or sizes, each of which is 1 wide: their middles, in order */
  stops = [];

  /**
   * @param {HTMLElement} card holds the charts, which have the class "timed", and a place with the class "buttons"
   * @param {string} prefix of its keys in the address, and of its buttons' ids
   * @param {number} narrowest the least span to zoom to
   */
  constructor(card, prefix, narrowest) {
    super();
    this.card = card;
    this.prefix = prefix;
    this.narrowest = narrowest;
    this.#cursors = [card, ...card.querySelectorAll("#ruler")].map((part) => part.appendChild(element("div", "cursor")));
    card.append(this.#marker);
    card.querySelector(".buttons")?.append(...this.#newButtons());
    card.addEventListener("pointerdown", (event) => this.#press(event));
    card.addEventListener("pointermove", (event) => this.#move(event));
    card.addEventListener("pointerup", (event) => this.#release(event));
    card.addEventListener("pointercancel", () => this.#cancel());
    card.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.leave());
    card.addEventListener("click", (event) => timedTarget(event) && this.#click(event.detail));
    card.addEventListener("dblclick", (event) => timedTarget(event) && this.#doubleClick());
    card.addEventListener("keydown", (event) => this.#key(event));
    card.addEventListener("focusin", (event) => this.#focus(timedTarget(event)));
    const isOwn = (/** @type {EventTarget | null} */ target) => target instanceof Element && target.matches(".timed") && card.contains(target);
    // A press on a chart takes the focus from elsewhere in the card, and must keep its drag.
    card.addEventListener("focusout", ({ relatedTarget }) => isOwn(relatedTarget) || this.leave());
    // A finger cannot hover, so its reading stays until a tap elsewhere, also while the page scrolls.
    document.addEventListener("click", ({ target }) => isOwn(target) || this.leave(), { capture: true });
  }

  #newButtons() {
    /** @type {[id: string, text: string, label: string, action: () => void][]} */
    const buttons = [
      ["earlier", "←", "Earlier", () => this.#pan(-0.5)],
      ["zoom-in", "+", "Zoom in", () => this.#scale(0.5, this.from + this.span / 2)],
      ["zoom-out", "−", "Zoom out", () => this.#scale(2, this.from + this.span / 2)],
      ["later", "→", "Later", () => this.#pan(0.5)],
      ["reset", "Reset", "Reset", () => this.go(this.start, this.end)],
    ];
    return buttons.map(([id, text, ariaLabel, onclick]) => Object.assign(element("button", "", text), { id: this.prefix + id, ariaLabel, onclick }));
  }

  get span() {
    return this.to - this.from;
  }

  /** Where the cursor is, or NaN. */
  get pointed() {
    return this.pointer ? this.timeOf(this.pointer.column + 0.5) : NaN;
  }

  /** The place of the stop that the cursor is at, or -1. */
  get pointedStop() {
    return this.pointer ? (this.pointer.stop ?? this.#stopNear(this.pointed)) : -1;
  }

  /** @param {number} time */
  #stopNear(time) {
    return this.stops.reduce((best, stop, i) => (Math.abs(stop - time) < Math.abs(this.stops[best] - time) ? i : best), 0);
  }

  /**
   * Sets all that there is to see, and shows it.
   * @param {number} start
   * @param {number} end
   */
  cover(start, end) {
    this.start = this.from = start;
    this.end = this.to = Math.max(end, start + this.narrowest);
  }

  /** @param {number} labelWidth of the longest name of a row, for which the gutter grows within reason */
  measure(labelWidth) {
    this.left = Math.round(Math.max(Number(themed("least-gutter")), Math.min(labelWidth + 12, this.card.clientWidth * 0.28, 180)));
    this.width = Math.max(this.card.clientWidth - this.left - 14, 1);
    this.card.style.setProperty("--gutter", `${this.left}px`);
    this.leave();
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + Math.min(Math.max((time - this.from) / this.span, 0), 1) * this.width;
  }

  /** @param {number} column */
  timeOf(column) {
    return this.from + (column / this.width) * this.span;
  }

  /**
   * Shows the time between from and to, moved to lie within what there is.
   * @param {number} from
   * @param {number} to
   */
  zoom(from, to) {
    // A step or a size is shown whole, or not at all.
    const snap = this.stops.length ? Math.round : Number;
    const span = Math.max(snap(to) - snap(from), this.narrowest);
    const widening = span - (snap(to) - snap(from));
    this.from = Math.max(Math.min(snap(from - widening / 2), this.end - span), this.start);
    this.to = Math.min(this.from + span, this.end);
    delete this.pointer?.stop;
    this.dispatchEvent(new Event("zoom"));
    this.#drawCursor();
  }

  /**
   * Zooms at the reader's wish.
   * @param {number} from
   * @param {number} to
   */
  go(from, to) {
    this.zoom(from, to);
    remember(this.pointer?.canvas.closest(".port") ?? this.card);
  }

  /** @param {number} share of the view */
  #pan(share) {
    this.go(this.from + share * this.span, this.to + share * this.span);
  }

  /**
   * @param {number} factor
   * @param {number} time that stays in its place
   */
  #scale(factor, time) {
    this.go(time - (time - this.from) * factor, time + (this.to - time) * factor);
  }

  /** @param {URLSearchParams} state */
  save(state) {
    if (this.from - this.start < this.span * 1e-9 && this.end - this.to < this.span * 1e-9) return;
    state.set(`${this.prefix}from`, String(Number(this.from.toFixed(9))));
    state.set(`${this.prefix}to`, String(Number(this.to.toFixed(9))));
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    this.zoom(numberIn(state, `${this.prefix}from`, this.start), numberIn(state, `${this.prefix}to`, this.end));
  }

  leave() {
    this.#anchor = this.pointer = null;
    this.#drawCursor();
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const canvas = timedTarget(event);
    if (!canvas || event.button !== 0) return;
    this.#beforePress = this.pointer;
    canvas.setPointerCapture(event.pointerId);
    this.#move(event);
    this.#anchor = this.pointer?.column ?? null;
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const canvas = timedTarget(event);
    if (!canvas && event.pointerType !== "touch") this.leave();
    if (!canvas) return;
    const bounds = canvas.getBoundingClientRect();
    const rows = this.rows.get(canvas);
    this.#point(canvas, event.clientX - bounds.left - this.left, rows ? Math.floor((event.clientY - bounds.top - rows.top) / rows.height) : -1);
  }

  /**
   * @param {HTMLElement} canvas
   * @param {number} column
   * @param {number} row
   * @param {number} [stop]
   */
  #point(canvas, column, row, stop) {
    this.pointer = { canvas, row, stop, column: Math.min(Math.max(Math.floor(column), 0), this.width - 1) };
    this.#drawCursor();
  }

  /** @param {PointerEvent} event */
  #release(event) {
    this.#dragged = this.#finishDrag();
    if (this.#dragged && event.pointerType === "touch") this.leave();
  }

  #cancel() {
    [this.#anchor, this.pointer] = [null, this.#beforePress];
    this.#drawCursor();
  }

  /** Zooms to what was dragged over, and reports whether anything was. */
  #finishDrag() {
    const column = this.pointer?.column ?? 0;
    const anchor = this.#anchor ?? column;
    const dragged = Math.abs(column - anchor) >= shortestDrag;
    // A selection by keys runs from the middle of one stop to that of another.
    const margin = this.pointer?.stop === undefined ? 0 : 0.5;
    this.#anchor = null;
    if (dragged) this.go(this.timeOf(Math.min(anchor, column)) - margin, this.timeOf(Math.max(anchor, column) + 1) + margin);
    this.#drawCursor();
    return dragged;
  }

  #pick() {
    this.dispatchEvent(new Event("pick"));
  }

  /** @param {number} count of the clicks in a row */
  #click(count) {
    if (count <= 1) this.#unpick = this.#dragged ? () => {} : undoable(() => this.#pick());
  }

  #doubleClick() {
    this.#unpick();
    this.#unpick = () => {};
    this.go(this.start, this.end);
  }

  /** @param {HTMLElement | null} canvas */
  #focus(canvas) {
    if (canvas && this.pointer?.canvas !== canvas) this.#point(canvas, this.pointer?.column ?? this.width / 2, 0);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const canvas = timedTarget(event);
    const fine = (event.ctrlKey || event.metaKey) && event.key.startsWith("Arrow");
    if (!canvas || event.altKey || ((event.ctrlKey || event.metaKey) && !fine)) return;
    const column = this.pointer?.column ?? this.width >> 1;
    const row = this.pointer?.canvas === canvas ? this.pointer.row : 0;
    const across = (/** @type {number} */ to, /** @type {number | undefined} */ stop = undefined) => {
      this.#anchor = event.shiftKey ? (this.#anchor ?? column) : null;
      this.#point(canvas, to, row, stop);
    };
    const toStop = (/** @type {number} */ place) => {
      const stop = Math.min(Math.max(place, 0), this.stops.length - 1);
      const time = this.stops[stop];
      const beyond = Math.min(time - 0.5 - this.from, 0) + Math.max(time + 0.5 - this.to, 0);
      if (beyond && event.shiftKey) return;
      if (beyond) this.#pan(beyond / this.span);
      across(this.xOf(time) - this.left, stop);
    };
    const sideways = (/** @type {number} */ by) => {
      if (fine || !this.stops.length) across(column + by * (fine ? 1 : Math.max(Math.round(this.width / 100), 1)));
      else toStop((this.pointer?.stop ?? this.#stopNear(this.timeOf(column + 0.5))) + by);
    };
    const edge = (/** @type {number} */ to, /** @type {number} */ time) => (this.stops.length ? toStop(this.#stopNear(time)) : across(to));
    const rows = this.rows.get(canvas);
    const down = (/** @type {number} */ by) => rows && (() => this.#point(canvas, column, Math.min(Math.max(row + by, 0), rows.count - 1)));
    const scale = (/** @type {number} */ factor) => this.#scale(factor, this.timeOf(column + 0.5));
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      ArrowLeft: () => sideways(-1), ArrowRight: () => sideways(1), Home: () => edge(0, this.from + 0.5), End: () => edge(this.width, this.to - 0.5),
      ArrowUp: down(-1), ArrowDown: down(1), "[": () => this.#pan(-0.5), "]": () => this.#pan(0.5),
      "+": () => scale(0.5), "=": () => scale(0.5), "-": () => scale(2), 0: () => this.go(this.start, this.end),
      Enter: () => this.#finishDrag() || this.#pick(), Escape: () => this.leave(),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  #drawCursor() {
    const { pointer } = this;
    const rows = pointer && this.rows.get(pointer.canvas);
    this.#marker.hidden = !rows || pointer.row < 0 || pointer.row >= rows.count || rows.count === 1;
    const column = pointer?.column ?? 0;
    const anchor = this.#anchor ?? column;
    for (const cursor of this.#cursors) {
      cursor.hidden = !pointer;
      cursor.classList.toggle("dragging", anchor !== column);
      cursor.style.left = `${this.left + Math.min(anchor, column)}px`;
      cursor.style.width = `${Math.abs(column - anchor)}px`;
    }
    if (rows) {
      const top = pointer.canvas.getBoundingClientRect().top - this.card.getBoundingClientRect().top - this.card.clientTop;
      this.#marker.style.top = `${top + rows.top + pointer.row * rows.height}px`;
      this.#marker.style.height = `${rows.height}px`;
    }
    this.dispatchEvent(new Event("point"));
  }
}

/** @param {Event} event */
function timedTarget({ target }) {
  return target instanceof HTMLElement && target.matches(".timed") ? target : null;
}
