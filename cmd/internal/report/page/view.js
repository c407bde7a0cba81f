// The stretch that some charts show together, and the cursor that they share. The mouse, a finger and the keyboard move both.
import { numberIn } from "./address.js";
import { element, themed } from "./canvas.js";

const shortestDrag = 4;
/** A finger cannot hover, so the cursor that it leaves goes by itself. */
const touchLingersMs = 4000;

/** @typedef {{top: number, height: number, count: number}} Rows */
/** @typedef {{column: number, row: number, canvas: HTMLElement}} Pointer */

/**
 * Sends "zoom" when its stretch changes, "point" when the cursor moves, "pick" on a click, "unpick"
 * if that turns out to be half a double click, and "settle" when the reader has finished a change.
 */
export class View extends EventTarget {
  #cursor = element("div", "cursor");
  #marker = element("div", "marker");
  /** @type {number | null} the column in which a drag began */
  #anchor = null;
  #lingering = 0;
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
  /** How far an arrow key moves the cursor, or 0 for a hundredth of the view. */
  stride = 0;

  /**
   * @param {HTMLElement} card holds the charts, which have the class "timed"
   * @param {number} narrowest the least span to zoom to
   */
  constructor(card, narrowest) {
    super();
    this.card = card;
    this.narrowest = narrowest;
    card.append(this.#cursor, this.#marker);
    card.addEventListener("pointerdown", (event) => this.#press(event));
    card.addEventListener("pointermove", (event) => this.#move(event));
    card.addEventListener("pointerup", (event) => this.#release(event));
    card.addEventListener("pointercancel", () => this.leave());
    card.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.leave());
    card.addEventListener("dblclick", (event) => timedTarget(event) && this.#doubleClick());
    card.addEventListener("keydown", (event) => this.#key(event));
    card.addEventListener("focusin", (event) => this.#focus(timedTarget(event)));
    const isOwn = (/** @type {EventTarget | null} */ target) => target instanceof Element && target.matches(".timed") && card.contains(target);
    // A press on a chart takes the focus from elsewhere in the card, and must keep its drag.
    card.addEventListener("focusout", ({ relatedTarget }) => isOwn(relatedTarget) || this.leave());
    document.addEventListener("pointerdown", ({ target }) => isOwn(target) || this.leave());
  }

  get span() {
    return this.to - this.from;
  }

  /** Where the cursor is, or NaN. */
  get pointed() {
    return this.pointer ? this.timeOf(this.pointer.column + 0.5) : NaN;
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
    const span = Math.max(to - from, this.narrowest);
    this.from = Math.max(Math.min(from, this.end - span), this.start);
    this.to = Math.min(this.from + span, this.end);
    this.dispatchEvent(new Event("zoom"));
  }

  /**
   * Zooms at the reader's wish.
   * @param {number} from
   * @param {number} to
   */
  go(from, to) {
    this.zoom(from, to);
    this.dispatchEvent(new Event("settle"));
  }

  /**
   * @param {URLSearchParams} state
   * @param {string} prefix of its keys
   */
  save(state, prefix) {
    if (this.from - this.start < this.span * 1e-9 && this.end - this.to < this.span * 1e-9) return;
    state.set(`${prefix}from`, String(Number(this.from.toFixed(9))));
    state.set(`${prefix}to`, String(Number(this.to.toFixed(9))));
  }

  /**
   * @param {URLSearchParams} state
   * @param {string} prefix of its keys
   */
  restore(state, prefix) {
    this.zoom(numberIn(state, `${prefix}from`, this.start), numberIn(state, `${prefix}to`, this.end));
  }

  leave() {
    this.#anchor = this.pointer = null;
    this.#drawCursor();
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const canvas = timedTarget(event);
    if (!canvas || event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    this.#move(event);
    this.#anchor = this.pointer?.column ?? null;
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const canvas = timedTarget(event);
    if (!canvas) return this.leave();
    const bounds = canvas.getBoundingClientRect();
    const rows = this.rows.get(canvas);
    this.#point(canvas, event.clientX - bounds.left - this.left, rows ? Math.floor((event.clientY - bounds.top - rows.top) / rows.height) : -1);
  }

  /**
   * @param {HTMLElement} canvas
   * @param {number} column
   * @param {number} row
   */
  #point(canvas, column, row) {
    clearTimeout(this.#lingering);
    this.pointer = { canvas, row, column: Math.min(Math.max(Math.floor(column), 0), this.width - 1) };
    this.#drawCursor();
  }

  /** @param {PointerEvent} event */
  #release(event) {
    if (this.#anchor === null) return;
    const dragged = this.#finish();
    if (event.pointerType === "touch") this.#lingering = setTimeout(() => this.leave(), dragged ? 0 : touchLingersMs);
  }

  /** Zooms to what was dragged over, if anything was, and else picks what is under the cursor. */
  #finish() {
    const column = this.pointer?.column ?? 0;
    const anchor = this.#anchor ?? column;
    const dragged = Math.abs(column - anchor) >= shortestDrag;
    this.#anchor = null;
    if (dragged) this.go(this.timeOf(Math.min(anchor, column)), this.timeOf(Math.max(anchor, column) + 1));
    else this.dispatchEvent(new Event("pick"));
    this.#drawCursor();
    return dragged;
  }

  #doubleClick() {
    this.dispatchEvent(new Event("unpick"));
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
    const { column, row } = this.pointer?.canvas === canvas ? this.pointer : { column: this.pointer?.column ?? this.width >> 1, row: 0 };
    const stride = fine ? 1 : Math.max(Math.round(this.width * (this.stride ? this.stride / this.span : 0.01)), 1);
    const across = (/** @type {number} */ to) => {
      this.#anchor = event.shiftKey ? (this.#anchor ?? column) : null;
      this.#point(canvas, to, row);
    };
    const rows = this.rows.get(canvas);
    const down = (/** @type {number} */ by) => rows && (() => this.#point(canvas, column, Math.min(Math.max(row + by, 0), rows.count - 1)));
    const scale = (/** @type {number} */ factor) => {
      const time = this.timeOf(column + 0.5);
      this.go(time - (time - this.from) * factor, time + (this.to - time) * factor);
    };
    const pan = (/** @type {number} */ share) => this.go(this.from + share * this.span, this.to + share * this.span);
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      ArrowLeft: () => across(column - stride), ArrowRight: () => across(column + stride), Home: () => across(0), End: () => across(this.width),
      ArrowUp: down(-1), ArrowDown: down(1), "[": () => pan(-0.5), "]": () => pan(0.5),
      "+": () => scale(0.5), "=": () => scale(0.5), "-": () => scale(2), 0: () => this.go(this.start, this.end),
      Enter: () => this.#finish(), Escape: () => this.leave(),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  #drawCursor() {
    const { pointer } = this;
    const rows = pointer && this.rows.get(pointer.canvas);
    this.#cursor.hidden = !pointer;
    this.#marker.hidden = !rows || pointer.row < 0 || pointer.row >= rows.count || rows.count === 1;
    if (pointer) {
      const anchor = this.#anchor ?? pointer.column;
      this.#cursor.classList.toggle("dragging", anchor !== pointer.column);
      this.#cursor.style.left = `${this.left + Math.min(anchor, pointer.column)}px`;
      this.#cursor.style.width = `${Math.abs(pointer.column - anchor)}px`;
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
