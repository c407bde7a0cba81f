// The ruler above the charts: time, phases and the flags that select what is in view.
import { byId, fitted, penFor, themed } from "./canvas.js";
import { clock, duration, elapsed, roundUp } from "./format.js";
/** @import { Report } from "./data.js" */
/** @import { View } from "./view.js" */

const clockSteps = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/**
 * Returns round times whose labels have room.
 * @param {View} view
 */
export function ticksOf(view) {
  const labelWidth = 30 + 7 * elapsed(view.to, view.span / 10).length;
  const least = (view.span * Math.max(labelWidth, 70)) / view.width;
  const step = least <= 10 ? roundUp(least, [1, 2, 5]) : (clockSteps.find((s) => s >= least) ?? 86400 * roundUp(Math.max(least / 86400, 1), [1, 2, 5]));
  const times = [];
  for (let i = Math.ceil(view.from / step); i * step <= view.to; i++) times.push(i * step);
  return { step, times };
}

/**
 * Calls draw with the pixels of each phase in view.
 * @param {Report} report
 * @param {View} view
 * @param {(left: number, width: number, shaded: boolean, name: string) => void} draw
 */
function eachPhase(report, view, draw) {
  report.phases.forEach(({ start, end, name }, i) => {
    if (end > view.from && start < view.to) draw(view.xOf(start), view.xOf(end) - view.xOf(start), i % 2 === 0, name);
  });
}

/**
 * Shades every other phase behind a chart.
 * @param {CanvasRenderingContext2D} pen
 * @param {Report} report
 * @param {View} view
 * @param {number} top
 * @param {number} height
 */
export function shadePhases(pen, report, view, top, height) {
  pen.fillStyle = themed("band");
  eachPhase(report, view, (left, width, shaded) => shaded && pen.fillRect(left, top, width, height));
}

/**
 * Returns the flags that select the time in view, rounded outwards.
 * @param {View} view
 */
function rangeFlags({ from, to, span }) {
  const step = Math.max(10 ** Math.floor(Math.log10(span / 100)), 1e-6);
  return `--from ${elapsed(Math.floor(from / step + 1e-6) * step, step)} --to ${elapsed(Math.ceil(to / step - 1e-6) * step, step)}`;
}

export class Axis {
  #canvas = byId("axis", HTMLCanvasElement);
  #range = byId("range", HTMLElement);
  #copy = byId("copy-range", HTMLElement);

  /**
   * @param {Report} report
   * @param {View} view
   */
  constructor(report, view) {
    this.report = report;
    this.view = view;
    this.#copy.onclick = () => this.#copyRange();
  }

  async #copyRange() {
    // Where the clipboard is out of reach, the text is at least selected.
    getSelection()?.selectAllChildren(this.#range);
    try {
      await navigator.clipboard.writeText(this.#range.textContent ?? "");
      this.#copy.textContent = "Copied";
    } catch {
      this.#copy.textContent = "Selected";
    }
  }

  draw() {
    const { report, view } = this;
    const top = report.phases.length ? 22 : 0;
    const pen = penFor(this.#canvas, top + 22);
    this.#range.textContent = rangeFlags(view);
    this.#copy.textContent = "Copy";
    view.card.style.setProperty("--ruler", `${byId("ruler", HTMLElement).offsetHeight}px`);
    const [ink, quiet, rule, band] = ["ink", "quiet", "rule", "band"].map(themed);
    eachPhase(report, view, (left, width, shaded, name) => {
      pen.fillStyle = shaded ? rule : band;
      pen.fillRect(left, 0, width, 18);
      pen.fillStyle = ink;
      if (width > 24) pen.fillText(fitted(pen, name, width - 8), left + 5, 10);
    });
    pen.fillStyle = quiet;
    pen.textAlign = "right";
    if (top) pen.fillText("phase", view.left - 6, 10);
    pen.textAlign = "center";
    const { step, times } = ticksOf(view);
    for (const time of times) {
      const label = elapsed(time, step);
      const x = Math.round(view.xOf(time));
      pen.fillRect(x, top + 17, 1, 5);
      pen.fillText(label, Math.min(x, view.left + view.width + 12 - pen.measureText(label).width / 2), top + 8);
    }
  }

  /** Returns the phase under the cursor, if that is on the ruler. */
  pointedPhase() {
    return this.view.pointer?.canvas === this.#canvas ? this.#phaseAt(this.view.pointed) : undefined;
  }

  /** @param {number} time */
  #phaseAt(time) {
    return this.report.phases.find(({ start, end }) => start <= time && time < end);
  }

  point() {
    const { report, view } = this;
    const step = view.span / view.width;
    const time = view.pointer ? view.pointed : view.from;
    const wall = `${clock(report.localOriginMs + time * 1000, step)} ${report.zone}`;
    const phase = this.#phaseAt(time);
    this.#canvas.classList.toggle("pickable", Boolean(this.pointedPhase()));
    const parts = view.pointer ? [elapsed(time, step), wall, ...(phase ? [phase.name] : [])] : [`${duration(view.span)} from ${wall}`];
    byId("moment", HTMLElement).textContent = parts.join(" · ");
  }
}
