// The distribution of rates: a chart for each counter, and a table.
import { byId, drawScale, element, lineColor, newCanvas, penFor, themed } from "./canvas.js";
import { decode, greatest } from "./data.js";
import { scaleTop } from "./format.js";
/** @import { Port, Report } from "./data.js" */

const mostCharts = 6;

/**
 * @param {Report} report
 * @param {Port[]} shown
 */
export function drawSpread(report, shown) {
  const lines = shown.flatMap((port) => port.lines.map((line) => ({ port, line })));
  byId("spread", HTMLElement).hidden = lines.length === 0;
  byId("summaries", HTMLElement).replaceChildren(...lines.map(({ port, line }) => {
    const cells = [`${port.host} ${port.device}`, line.counter].map((text) => element("td", "", text));
    return element("tr", "", ...cells, ...line.summary.map((text) => element("td", "number", text)));
  }));

  const units = new Map(lines.filter(({ line }) => line.curve?.some((code) => decode(code) > 0)).map(({ line }) => [line.counter, line.unit]));
  const charts = [...units].slice(0, mostCharts).map(([counter, unit]) => ({ counter, unit, canvas: newCanvas("", `Distribution of ${counter}`) }));
  byId("curves", HTMLElement).replaceChildren(...charts.map(({ counter, canvas }) => element("div", "card", element("h3", "", counter), canvas)));
  charts.forEach(({ counter, unit, canvas }, i) => {
    const curves = report.ports.flatMap((port) => {
      const curve = port.lines.find((line) => line.counter === counter && line.unit === unit)?.curve;
      return curve ? [{ rates: curve.map(decode), shown: shown.includes(port) }] : [];
    });
    drawCurves(canvas, curves, report.curvePerDecade, unit, lineColor(i));
  });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {{rates: number[], shown: boolean}[]} curves
 * @param {number} perDecade
 * @param {string} unit
 * @param {string} color
 */
function drawCurves(canvas, curves, perDecade, unit, color) {
  const pen = penFor(canvas, 200);
  const box = { left: 72, width: canvas.clientWidth - 112, top: 12, height: 158 };
  const yOf = drawScale(pen, box, scaleTop(greatest(curves.map(({ rates }) => greatest(rates)))), unit);
  const decades = greatest(curves.map(({ rates }) => (rates.length - 1) / perDecade));
  const xOf = (/** @type {number} */ decade) => box.left + (box.width * decade) / decades;

  pen.textAlign = "center";
  for (let decade = 0; decade <= decades; decade += Math.ceil((decades * 64) / box.width)) {
    pen.fillStyle = themed("rule");
    pen.fillRect(Math.round(xOf(decade)), box.top, 1, box.height + 4);
    pen.fillStyle = themed("quiet");
    pen.fillText(`${(100 / 10 ** decade).toFixed(Math.max(decade - 2, 0))}%`, xOf(decade), box.top + box.height + 14);
  }
  const grey = themed("quiet");
  for (const { rates, shown } of curves.sort((a, b) => Number(a.shown) - Number(b.shown))) {
    pen.strokeStyle = shown ? color : grey;
    pen.globalAlpha = shown ? 1 : 0.25;
    pen.lineWidth = shown ? 1.8 : 1;
    pen.beginPath();
    rates.forEach((rate, i) => pen.lineTo(xOf(i / perDecade), yOf(rate)));
    pen.stroke();
  }
}
