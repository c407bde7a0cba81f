// Puts the charts on the page.
import { keep } from "./address.js";
import { byId } from "./canvas.js";
import { Charts } from "./charts.js";
import { load } from "./data.js";
import { duration } from "./format.js";
import { Steps } from "./steps.js";
import { Sweep } from "./sweep.js";
/** @import { Report } from "./data.js" */

/** @param {Report} report */
function guideTo({ grid, stepSeconds }) {
  let resolution = "All is at full resolution. Where several samples share a pixel, a line is their mean and its band their range.";
  if (grid) resolution = `A line is the mean and its band the range, in windows of ${duration(grid.width)}; a bar under a chart marks more detail.`;
  else if (stepSeconds) resolution = "Where several rates share a pixel, a line is their mean and its band their range.";
  const rates = stepSeconds ? `Each rate is the mean of ${duration(stepSeconds)}.` : "Stripes mark where reads were missed, so that only the mean rate is known.";
  return `Drag to zoom, double-click to reset. ${resolution} ${rates}`;
}

/** @param {DOMStringMap} link of a button */
function parseLink({ port, finding, from, to }) {
  const [place, index, start, end] = [port, finding, from, to].map((text) => (text ? Number(text) : undefined));
  return { ports: place === undefined ? [] : [place], finding: index, from: start, to: end };
}

async function main() {
  const report = await load();
  for (const part of document.querySelectorAll(".scripted")) part.removeAttribute("hidden");
  byId("guide", HTMLElement).textContent = guideTo(report);
  const charts = new Charts(report);
  const steps = report.jobs && new Steps(report.jobs, (link) => charts.follow(link));
  const others = [...(steps ? [steps] : []), ...(report.sweeps ?? []).map((run, place) => new Sweep(run, place))];
  keep([charts, ...others]);

  const follow = (/** @type {ReturnType<typeof parseLink>} */ link) => {
    const finding = report.findings[link.finding ?? -1];
    const bar = report.jobs?.find(({ number }) => number === finding?.job)?.bars.find(({ number }) => number === finding?.step);
    if (bar && finding.inStep) steps?.follow(finding.job, bar.number);
    else charts.follow(bar ? { ...link, from: bar.start, to: bar.start + bar.length } : link);
  };
  for (const button of document.querySelectorAll("button")) {
    if (button.matches(".jump")) button.onclick = () => follow(parseLink(button.dataset));
  }
  const redraw = () => [charts, ...others].forEach((part) => part.redraw());
  let width = document.body.clientWidth;
  new ResizeObserver(() => {
    if (document.body.clientWidth !== width) requestAnimationFrame(redraw);
    width = document.body.clientWidth;
  }).observe(document.body);
  // Paper is light, and has a width of its own.
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).addEventListener("change", redraw);
}

await main();
