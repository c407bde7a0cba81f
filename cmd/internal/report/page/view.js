// The stretch of time that all charts show, and the cursor that they share.
import { byId, themed } from "./canvas.js";

const narrowestSeconds = 20e-6;
const shortestDrag = 4;

/** Sends "zoom" when its time changes, "point" when the cursor moves, and "pick" on a click. */
export class View extends EventTarget {
  #timeline = byId("timeline", HTMLElement);
  #cursor = byId("cursor", HTMLElement);
  /** @type {number | null} the column in which a drag began */
  #anchor = null;

  /**
   * @param {number} start
   * @param {number} end
   */
  constructor(start, end) {
    super();
    this.start = this.from = start;
    this.end = this.to = Math.max(end, start + narrowestSeconds);
    /** The plot's left edge and width, in pixels. A column is one pixel wide. */
    this.left = 0;
    this.width = 1;
    /** @type {{column: number, y: number, canvas: Element} | null} */
    this.pointer = null;

    this.#timeline.addEventListener("pointerdown", (event) => this.#press(event));
    this.#timeline.addEventListener("pointermove", (event) => this.#move(event));
    this.#timeline.addEventListener("pointerup", () => this.#release());
    this.#timeline.addEventListener("pointercancel", () => this.#leave());
    this.#timeline.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#leave());
    this.#timeline.addEventListener("dblclick", (event) => timedTarget(event) && this.zoom(this.start, this.end));
  }

  get span() {
    return this.to - this.from;
  }

  measure() {
    this.left = Number(themed("gutter"));
    this.width = Math.max(this.#timeline.clientWidth - this.left - 14, 1);
    this.#leave();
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
   * Shows the time between from and to, moved to lie within the report.
   * @param {number} from
   * @param {number} to
   */
  zoom(from, to) {
    const span = Math.max(to - from, narrowestSeconds);
    this.from = Math.max(Math.min(from, this.end - span), this.start);
    this.to = Math.min(this.from + span, this.end);
    this.dispatchEvent(new Event("zoom"));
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
    if (!canvas) return this.#leave();
    const bounds = canvas.getBoundingClientRect();
    const column = Math.min(Math.max(Math.floor(event.clientX - bounds.left - this.left), 0), this.width - 1);
    this.pointer = { column, y: event.clientY - bounds.top, canvas };
    this.#drawCursor();
  }

  #release() {
    const anchor = this.#anchor;
    this.#anchor = null;
    if (anchor === null || !this.pointer) return;
    const { column } = this.pointer;
    if (Math.abs(column - anchor) < shortestDrag) this.dispatchEvent(new Event("pick"));
    else this.zoom(this.timeOf(Math.min(anchor, column)), this.timeOf(Math.max(anchor, column) + 1));
    this.#drawCursor();
  }

  #leave() {
    this.#anchor = this.pointer = null;
    this.#drawCursor();
  }

  #drawCursor() {
    this.#cursor.hidden = !this.pointer;
    if (this.pointer) {
      const { column } = this.pointer;
      const anchor = this.#anchor ?? column;
      this.#cursor.classList.toggle("dragging", anchor !== column);
      this.#cursor.style.left = `${this.left + Math.min(anchor, column)}px`;
      this.#cursor.style.width = `${Math.abs(column - anchor)}px`;
    }
    this.dispatchEvent(new Event("point"));
  }
}

/** @param {Event} event */
function timedTarget({ target }) {
  return target instanceof Element && target.matches(".timed") ? target : null;
}
