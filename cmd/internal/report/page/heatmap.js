// Hosts by time, for one counter.
import { remember } from "./address.js";
import { byId, penFor, themed } from "./canvas.js";
import { greatest, reduce } from "./data.js";
import { quantity, scaleTop } from "./format.js";
import { HostNames, labelHeight, shortened } from "./hosts.js";
import { readout } from "./lane.js";
/** @import { Port, Report } from "./data.js" */
/** @import { View } from "./view.js" */

export class HeatMap {
  #canvas = byId("heat", HTMLCanvasElement);
  #counter = byId("heat-counter", HTMLSelectElement);
  #statistic = byId("heat-statistic", HTMLSelectElement);

  /**
   * @param {Report} report
   * @param {View} view
   * @param {Map<string, Port[]>} hosts
   */
  constructor(report, view, hosts) {
    this.report = report;
    this.view = view;
    this.hosts = [...hosts];
    this.rowHeight = Math.min(Math.max(Math.floor(400 / hosts.size), 1), 20);
    this.names = new HostNames(shortened([...hosts.keys()]), this.hosts.map(([, ports]) => ports.some((port) => port.flagged)));
    view.rows.set(this.#canvas, { top: labelHeight / 2, height: this.rowHeight, count: hosts.size });
    /** A line of each counter's name. */
    this.samples = [...new Map(report.ports.flatMap((port) => port.lines).map((line) => [line.counter, line])).values()];
    this.#counter.append(...this.samples.map((line) => new Option(line.counter)));
    this.first = [report.counter, "tx_bytes", "net.tx_bytes"].find((name) => this.samples.some((line) => line.counter === name)) ?? this.samples[0].counter;
    this.#counter.onchange = this.#statistic.onchange = () => {
      this.draw();
      remember(view.card);
    };
    byId("hosts", HTMLElement).hidden = false;
  }

  /** @param {string} counter is ignored if it is not drawn */
  choose(counter) {
    const index = this.samples.findIndex((line) => line.counter === counter);
    if (index >= 0) this.#counter.selectedIndex = index;
  }

  /** @param {URLSearchParams} state */
  save(state) {
    if (this.#sample.counter !== this.first) state.set("counter", this.#sample.counter);
    if (this.#field === "max") state.set("statistic", "max");
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    this.choose(this.first);
    this.choose(state.get("counter") ?? this.first);
    this.#statistic.value = state.get("statistic") === "max" ? "max" : "mean";
  }

  get #sample() {
    return this.samples[this.#counter.selectedIndex];
  }

  get #field() {
    return this.#statistic.value === "max" ? "max" : "mean";
  }

  /**
   * Returns the chosen counter's lines on some ports.
   * @param {Port[]} ports
   */
  #linesOf(ports) {
    const { counter, unit } = this.#sample;
    return ports.flatMap((port) => port.lines.filter((line) => line.counter === counter && line.unit === unit).map((line) => ({ port, line })));
  }

  /**
   * Returns the rate of the highest port in each column.
   * @param {Port[]} ports
   */
  #rowOf(ports) {
    const row = new Float64Array(this.view.width).fill(NaN);
    for (const { line } of this.#linesOf(ports)) {
      const rates = reduce(this.report, line, this.view, row.length)[this.#field];
      for (let x = 0; x < row.length; x++) if (rates[x] > row[x] || Number.isNaN(row[x])) row[x] = rates[x];
    }
    // A counter that stood still has no line. It was 0 for as long as its port was read.
    const still = ports.find((port) => port.lines.length && port.still.includes(this.#sample.counter));
    if (still) {
      reduce(this.report, still.lines[0], this.view, row.length).weight.forEach((weight, x) => weight > 0 && (row[x] ||= 0));
    }
    return row;
  }

  draw() {
    const { view, rowHeight } = this;
    const rows = this.hosts.map(([, ports]) => this.#rowOf(ports));
    const most = scaleTop(greatest(rows.map(greatest)));
    const stops = themed("heat").split(" ");
    byId("heat-ramp", HTMLElement).style.background = `linear-gradient(to right, ${stops.join()})`;
    byId("heat-top", HTMLElement).textContent = quantity(most, this.#sample.unit);

    const pen = penFor(this.#canvas, rows.length * rowHeight + labelHeight);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(paint(rows, most, stops), view.left, labelHeight / 2, view.width, rows.length * rowHeight);
    for (let i = 1; rowHeight >= 6 && i < rows.length; i++) pen.clearRect(view.left, labelHeight / 2 + i * rowHeight, view.width, 1);
    this.names.draw(pen, view.left, rowHeight);
  }

  /** Returns the name and ports of the host under the pointer. */
  pointed() {
    const { pointer } = this.view;
    return pointer?.canvas === this.#canvas ? this.hosts[pointer.row] : undefined;
  }

  point() {
    const [host, ports] = this.pointed() ?? ["", []];
    const column = this.view.pointer?.column ?? 0;
    const span = { from: this.view.timeOf(column), to: this.view.timeOf(column + 1) };
    const found = this.#linesOf(ports).map(({ port, line }) => ({ port, columns: reduce(this.report, line, span, 1) }));
    const [top] = found.sort((a, b) => (b.columns[this.#field][0] || 0) - (a.columns[this.#field][0] || 0));
    let text = "Click a row to see that host's ports.";
    if (host) text = `${host}: ${ports.some((port) => port.still.includes(this.#sample.counter)) ? "stayed at 0" : "not in the charts"}`;
    if (top) text = `${host} ${top.port.device}: ${readout(top.columns, 0, this.#sample.unit)}`;
    byId("heat-readout", HTMLElement).textContent = text;
  }
}

/**
 * Returns an image with a pixel for each rate. It is clear where there is none.
 * @param {Float64Array[]} rows
 * @param {number} most
 * @param {string[]} stops colours as #rrggbb
 */
function paint(rows, most, stops) {
  const colors = stops.map((stop) => [1, 3, 5].map((at) => parseInt(stop.slice(at, at + 2), 16)));
  const image = new ImageData(rows[0].length, rows.length);
  rows.forEach((row, y) => row.forEach((rate, x) => {
    if (Number.isNaN(rate)) return;
    const place = (rate / most) * (colors.length - 1);
    const below = Math.min(Math.floor(place), colors.length - 2);
    const at = 4 * (y * row.length + x);
    for (let i = 0; i < 3; i++) image.data[at + i] = colors[below][i] + (colors[below + 1][i] - colors[below][i]) * (place - below);
    image.data[at + 3] = 255;
  }));
  const canvas = new OffscreenCanvas(image.width, image.height);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}
