// The distribution of rates: a chart for each counter, and a table.
import { byId, drawScale, element, legendEntry, lineColor, newCanvas, penFor, themed } from "./canvas.js";
import { decode, greatest } from "./data.js";
import { scaleTop } from "./format.js";
/** @import { Port, Report } from "./data.js" */

const mostCharts = 6;
const mostNamed = 8;

/** @typedef {{port: Port, rates: number[], distance: number, color: string}} Curve */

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
  const charts = [...units].slice(0, mostCharts).map(([counter, unit]) => {
    const curves = curvesOf(report, counter, unit);
    const [odd, legend] = [oddOne(curves), element("div", "key")];
    // The ports that differ most get a colour, whether or not they are shown above.
    const named = curves.filter((curve, i) => shown.includes(curve.port) || (odd && i < 3 && curve.distance > odd.distance / 2)).slice(0, mostNamed);
    // While there are colours to spare, a shown port has the same one in every chart.
    const fixed = shown.length <= mostNamed - 3 ? shown : [];
    let next = fixed.length;
    named.forEach((curve) => {
      curve.color = lineColor(fixed.includes(curve.port) ? fixed.indexOf(curve.port) : next++);
      legend.append(legendEntry(curve.color, `${curve.port.host} ${curve.port.device}`, curve === odd ? element("b", "", " differs most") : ""));
    });
    if (curves.length > named.length) legend.append(legendEntry(themed("faint"), `${curves.length - named.length} more`));
    return { counter, unit, curves, legend, canvas: newCanvas("", `Distribution of ${counter}`) };
  });
  byId("curves", HTMLElement).replaceChildren(...charts.map(({ counter, canvas, legend }) => element("div", "card", element("h3", "", counter), canvas, legend)));
  for (const { canvas, curves, unit } of charts) drawCurves(canvas, curves, report.curvePerDecade, unit);
}

/**
 * Returns each port's curve of a counter, the farthest from the median curve first.
 * @param {Report} report
 * @param {string} counter
 * @param {string} unit
 * @returns {Curve[]}
 */
function curvesOf(report, counter, unit) {
  const all = report.ports.flatMap((port) => {
    const rates = port.lines.find((line) => line.counter === counter && line.unit === unit)?.curve?.map(decode);
    return rates ? [{ port, rates }] : [];
  });
  // Beyond 1% of the time, a few samples decide.
  const points = Math.min(2 * report.curvePerDecade, ...all.map(({ rates }) => rates.length));
  const median = Array.from({ length: points }, (_, i) => Float64Array.from(all, ({ rates }) => rates[i]).sort()[(all.length - 1) >> 1]);
  const scale = points * (greatest(median) || 1);
  const distanceOf = (/** @type {number[]} */ rates) => median.reduce((sum, rate, i) => sum + Math.abs(rates[i] - rate), 0) / scale;
  const curves = all.map((curve) => ({ ...curve, distance: distanceOf(curve.rates), color: "" }));
  return curves.length > 2 ? curves.sort((a, b) => b.distance - a.distance) : curves;
}

/**
 * Returns the first curve if it lies well apart from most.
 * @param {Curve[]} curves
 */
function oddOne(curves) {
  return curves.length > 2 && curves[0].distance > Math.max(0.1, 3 * curves[curves.length >> 1].distance) ? curves[0] : undefined;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Curve[]} curves
 * @param {number} perDecade
 * @param {string} unit
 */
function drawCurves(canvas, curves, perDecade, unit) {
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
  const faint = themed("faint");
  for (const { rates, color } of [...curves].reverse().sort((a, b) => a.color.length - b.color.length)) {
    pen.strokeStyle = color || faint;
    pen.lineWidth = color ? 1.8 : 1;
    pen.beginPath();
    rates.forEach((rate, i) => pen.lineTo(xOf(i / perDecade), yOf(rate)));
    pen.stroke();
  }
}
