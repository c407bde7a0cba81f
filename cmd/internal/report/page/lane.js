// A port's charts over time: a lane for each sort of counter.
import { shadePhases } from "./axis.js";
import { drawScale, element, lineColor, newCanvas, penFor, stripes, themed } from "./canvas.js";
import { endOf, greatest, groupBy, reduce } from "./data.js";
import { quantity } from "./format.js";
/** @import { Columns, Line, Port, Report } from "./data.js" */
/** @import { View } from "./view.js" */

/**
 * Returns a port's heading and lanes.
 * @param {Report} report
 * @param {View} view
 * @param {Port} port
 */
export function newPanel(report, view, port) {
  const heading = element("div", "bar", element("h3", "", `${port.host} ${port.device}`));
  if (port.simulated) heading.append(element("span", "simulated", "simulated"));
  if (port.bitsPerSecond > 0) heading.append(element("span", "quiet", `${quantity(port.bitsPerSecond, "b/s")} link`));
  // A maximum of 0 and no rate at all both leave nothing to draw.
  const idle = port.lines.every((line) => ["0", "-"].includes(line.summary[4]));
  if (idle && port.lines.some((line) => line.summary[4] === "0")) heading.append(element("span", "quiet", "idle"));
  const remarks = port.remarks.map((remark) => element("p", "remark quiet", remark));

  const lanes = [...groupBy(idle ? [] : port.lines, laneKey).values()].flatMap(inEights).map((lines, i) => new Lane(report, view, port, lines, i === 0));
  const node = element("div", port.flagged ? "port flagged" : "port", heading, ...remarks, ...lanes.flatMap((lane) => [lane.legend, lane.canvas]));
  node.tabIndex = -1;
  node.id = `port-${report.ports.indexOf(port)}`;
  return { lanes, node };
}

/**
 * Gives a lane no more lines than there are colours.
 * @param {Line[]} lines
 */
function inEights(lines) {
  return Array.from({ length: Math.ceil(lines.length / 8) }, (_, i) => lines.slice(8 * i, 8 * i + 8));
}

/** @param {Line} line */
function laneKey(line) {
  return `${line.lane} ${line.unit}`;
}

export class Lane {
  /** @type {Columns[]} */
  #columns = [];

  /**
   * @param {Report} report
   * @param {View} view
   * @param {Port} port
   * @param {Line[]} lines
   * @param {boolean} isFirst of its port
   */
  constructor(report, view, port, lines, isFirst) {
    this.report = report;
    this.view = view;
    this.port = port;
    this.lines = lines;
    this.isFirst = isFirst;
    /** Lanes with one key share a scale. */
    this.key = laneKey(lines[0]);
    this.canvas = newCanvas("timed", `${lines[0].lane} of ${port.host} ${port.device} over time`);
    this.swatches = lines.map(() => element("i", ""));
    this.readouts = lines.map(() => element("output", ""));
    const entries = lines.map((line, i) => element("span", "", this.swatches[i], element("span", "", line.counter), this.readouts[i]));
    this.legend = element("div", "legend", element("span", "quiet", lines[0].lane), element("div", "readouts", ...entries));
  }

  /** Reduces the lines to the view, and returns their greatest rate in it. */
  prepare() {
    this.#columns = this.lines.map((line) => reduce(this.report, line, this.view, this.view.width));
    return greatest(this.#columns.map((columns) => greatest(columns.max)));
  }

  /**
   * @param {number} most the top of the scale
   * @param {string[]} counters those of all lanes with this key, so that each keeps one colour
   */
  draw(most, counters) {
    const { view, lines } = this;
    const height = this.isFirst ? 124 : 58;
    const pen = penFor(this.canvas, height);
    const box = { left: view.left, width: view.width, top: 8, height: height - 16 };
    shadePhases(pen, this.report, view, box.top, box.height);
    const yOf = drawScale(pen, box, most, lines[0].unit);
    if (lines[0].lane === "Throughput" && this.port.bitsPerSecond > 0 && this.port.bitsPerSecond <= most) {
      pen.fillStyle = themed("quiet");
      for (let x = 0; x < box.width - 4; x += 8) pen.fillRect(box.left + x, Math.round(yOf(this.port.bitsPerSecond)), 4, 1);
    }
    pen.fillStyle = stripes(pen);
    for (let x = 0; x < box.width; x++) {
      if (this.#columns.some((columns) => columns.isUncertain(x))) pen.fillRect(box.left + x, box.top, 1, box.height);
    }
    const firstColor = { Paused: 3, Congestion: 4, Errors: 7 }[lines[0].lane] ?? 0;
    // The first line is drawn last, to lie on top.
    for (let i = lines.length - 1; i >= 0; i--) {
      pen.fillStyle = pen.strokeStyle = this.swatches[i].style.background = lineColor(firstColor + counters.indexOf(lines[i].counter));
      drawLine(pen, this.#columns[i], box.left, yOf);
    }
    pen.fillStyle = themed("quiet");
    for (const stretch of (this.report.grid && this.isFirst && lines[0].stretches) || []) {
      const end = endOf(stretch);
      const left = view.xOf(stretch.start);
      if (end > view.from && stretch.start < view.to) pen.fillRect(left - 1, box.top + box.height + 4, view.xOf(end) - left + 2, 2);
    }
  }

  point() {
    const column = this.view.pointer?.column;
    this.#columns.forEach((columns, i) => {
      this.readouts[i].textContent = column === undefined ? "" : readout(columns, column, this.lines[i].unit);
    });
  }
}

/**
 * Draws the range as a band with a firm top, which a single spike needs to be seen, and the mean as a line.
 * @param {CanvasRenderingContext2D} pen
 * @param {Columns} columns
 * @param {number} left
 * @param {(value: number) => number} yOf
 */
function drawLine(pen, columns, left, yOf) {
  pen.globalAlpha = 0.16;
  columns.max.forEach((max, x) => pen.fillRect(left + x, yOf(max), 1, yOf(columns.min[x]) - yOf(max)));
  for (const { rates, alpha, width } of [{ rates: columns.max, alpha: 0.65, width: 1 }, { rates: columns.mean, alpha: 1, width: 1.3 }]) {
    pen.globalAlpha = alpha;
    pen.lineWidth = width;
    pen.beginPath();
    rates.forEach((rate, x) => {
      if (Number.isNaN(rate)) return;
      if (Number.isNaN(rates[x - 1] ?? NaN)) pen.moveTo(left + x, yOf(rate));
      pen.lineTo(left + x + 0.5, yOf(rate));
    });
    pen.stroke();
  }
}

/**
 * The mean of several rounded windows is near the truth, not it, and says so.
 * @param {Columns} columns
 * @param {number} column
 * @param {string} unit
 */
export function readout(columns, column, unit) {
  if (Number.isNaN(columns.mean[column])) return "no rate";
  const [min, mean, max] = [columns.min, columns.mean, columns.max].map((rates) => quantity(rates[column], unit));
  if (columns.isUncertain(column)) return `≈${mean} (uncertain: reads missed)`;
  return min === max ? max : `≈${mean} (${min} to ${max})`;
}
