// A benchmark's run through its message sizes: bandwidth against size.
import { byId, drawScale, element, legendEntry, lineColor, newCanvas, penFor, themed } from "./canvas.js";
import { decode, greatest } from "./data.js";
import { scaleTop } from "./format.js";
import { View } from "./view.js";
/** @import { Run } from "./data.js" */

export class Sweep {
  #canvas = newCanvas("timed", "Bandwidth against message size");
  #readout = element("output", "readout");
  #key = element("div", "key");

  /**
   * @param {Run} run
   * @param {number} place among the report's sweeps
   */
  constructor(run, place) {
    const card = byId(`sweep-${place}`, HTMLElement);
    card.firstElementChild?.append(element("span", "buttons"), this.#key);
    card.append(this.#canvas, this.#readout);
    this.run = run;
    this.card = card;
    /** Its "time" counts sizes, which benchmarks space evenly or by a factor. */
    this.view = new View(card, `sweep${place}-`, Math.min(run.sizes.length, 2));
    this.view.cover(0, run.sizes.length);
    this.view.stops = run.sizes.map((_, i) => i + 0.5);
    this.view.measure(0);
    this.view.addEventListener("zoom", () => this.#draw());
    this.view.addEventListener("point", () => this.#point());
  }

  /** @param {URLSearchParams} state */
  save(state) {
    this.view.save(state);
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    this.view.restore(state);
  }

  redraw() {
    this.view.measure(0);
    this.#draw();
  }

  #draw() {
    const { view, run } = this;
    const shown = run.sizes.slice(view.from, view.to).map((size, i) => ({ ...size, at: view.from + i + 0.5 }));
    const lines = [
      { name: "a port, on the wire", color: lineColor(0) }, { name: `the benchmark's ${run.column}`, color: lineColor(1) },
      { name: "the slowest port", color: themed("alert") }, { name: "a host's ports together", color: lineColor(2) }, { name: "both ways", color: lineColor(4) },
    ].map((line, i) => ({ ...line, rates: run.sizes.map(({ rates }) => decode(rates[i])), drawn: run.sizes.some(({ rates }) => decode(rates[i]) >= 0) }));
    this.#key.replaceChildren(...lines.filter(({ drawn }) => drawn).map(({ name, color }) => legendEntry(color, name)));

    const pen = penFor(this.#canvas, 230);
    const box = { left: view.left, width: view.width, top: 10, height: 196 };
    const yOf = drawScale(pen, box, scaleTop(greatest(lines.map(({ rates }) => greatest(rates.slice(view.from, view.to))))), "b/s");
    pen.textAlign = "center";
    const every = Math.ceil((view.span * (greatest(shown.map(({ label }) => pen.measureText(label).width)) + 14)) / view.width);
    shown.forEach(({ label, at }, i) => {
      if ((shown.length - 1 - i) % every) return;
      pen.fillRect(Math.round(view.xOf(at)), yOf(0), 1, 4);
      pen.fillText(label, Math.min(view.xOf(at), view.left + view.width + 12 - pen.measureText(label).width / 2), yOf(0) + 14);
    });
    // The lines go on towards the sizes that are out of view.
    pen.rect(box.left, box.top - 3, box.width, box.height + 6);
    pen.clip();
    pen.lineWidth = 1.8;
    for (const { rates, color } of lines.reverse()) {
      pen.fillStyle = pen.strokeStyle = color;
      pen.beginPath();
      rates.forEach((rate, i) => {
        if (Number.isNaN(rate)) return;
        const [x, y] = [box.left + ((i + 0.5 - view.from) / view.span) * box.width, yOf(rate)];
        if (rates[i - 1] >= 0) pen.lineTo(x, y);
        else pen.moveTo(x, y);
        pen.fillRect(x - 2.5, y - 2.5, 5, 5);
      });
      pen.stroke();
    }
  }

  #point() {
    this.#readout.textContent = this.run.sizes[this.view.pointedStop]?.readout ?? "";
  }
}
