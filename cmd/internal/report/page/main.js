// Puts the charts on the page, and keeps them in step.
import { Axis } from "./axis.js";
import { byId } from "./canvas.js";
import { greatest, groupBy, load } from "./data.js";
import { duration, scaleTop } from "./format.js";
import { HeatMap } from "./heatmap.js";
import { newPanel } from "./lane.js";
import { drawSpread } from "./spread.js";
import { View } from "./view.js";
/** @import { Port, Report } from "./data.js" */
/** @import { Lane } from "./lane.js" */

const mostPanels = 16;

/**
 * Returns the sets of ports that the reader can choose from, the first being the one to start with.
 * @param {Report} report
 * @param {Map<string, Port[]>} hosts
 */
function choicesOf({ ports, featured }, hosts) {
  const choices = [];
  const flagged = featured.map((index) => ports[index]);
  const peer = ports.find((port) => !port.flagged && port.device === flagged[0]?.device);
  if (flagged.length && ports.length > (hosts.size > 1 ? 4 : mostPanels)) {
    choices.push(peer ? { name: "with findings, and one without", ports: [...flagged, peer] } : { name: "with findings", ports: flagged });
  }
  if (hosts.size > 1 && ports.length <= mostPanels) choices.push({ name: "all", ports });
  for (const [host, own] of hosts) {
    for (let i = 0; i < own.length; i += mostPanels) {
      const part = own.slice(i, i + mostPanels);
      choices.push({ name: own.length > mostPanels ? `of ${host}, from ${part[0].device}` : `of ${host}`, ports: part, host });
    }
  }
  return choices;
}

class Charts {
  #choice = byId("choice", HTMLSelectElement);
  /** @type {Lane[]} */
  #lanes = [];

  /** @param {Report} report */
  constructor(report) {
    const hosts = groupBy(report.ports, (port) => port.host);
    this.report = report;
    this.view = new View(report.start, report.end);
    this.axis = new Axis(report, this.view);
    this.heatMap = hosts.size > 1 && report.ports.some((port) => port.lines.length) ? new HeatMap(report, this.view, hosts) : null;
    this.choices = choicesOf(report, hosts);

    this.#choice.append(...this.choices.map(({ name }) => new Option(name)));
    byId("chooser", HTMLElement).hidden = this.choices.length === 1;
    this.#choice.onchange = () => this.show(this.#choice.selectedIndex);
    this.view.addEventListener("zoom", () => this.#draw());
    this.view.addEventListener("point", () => this.#point());
    this.view.addEventListener("pick", () => {
      const picked = this.heatMap?.pointed();
      if (picked) this.show(this.choices.findIndex(({ host }) => host === picked[0]));
    });
  }

  get #shown() {
    return this.choices[this.#choice.selectedIndex].ports;
  }

  /** @param {number} choice */
  show(choice) {
    this.#choice.selectedIndex = choice;
    const panels = this.#shown.map((port) => newPanel(this.report, this.view, port));
    this.#lanes = panels.flatMap((panel) => panel.lanes);
    byId("ports", HTMLElement).replaceChildren(...panels.map((panel) => panel.node));
    this.redraw();
  }

  /**
   * Shows what a finding or a row of a table is about.
   * @param {DOMStringMap} link
   */
  follow({ ports, from, to }) {
    const wanted = ports ? ports.split(" ").map((index) => this.report.ports[Number(index)]) : [];
    const candidates = [this.#shown, ...this.choices.map((choice) => choice.ports)];
    const best = candidates.find((c) => wanted.every((port) => c.includes(port))) ?? candidates.find((c) => c.includes(wanted[0]));
    this.show(this.choices.findIndex((choice) => choice.ports === best));
    this.view.zoom(Number(from ?? this.view.start), Number(to ?? this.view.end));
    (byId("ports", HTMLElement).children[this.#shown.indexOf(wanted[0])] ?? byId("time", HTMLElement)).scrollIntoView();
  }

  redraw() {
    this.view.measure();
    this.#draw();
    drawSpread(this.report, this.#shown);
  }

  #draw() {
    for (const alike of groupBy(this.#lanes, (lane) => lane.key).values()) {
      const most = scaleTop(greatest(alike.map((lane) => lane.prepare())));
      const counters = [...new Set(alike.flatMap((lane) => lane.lines.map((line) => line.counter)))];
      for (const lane of alike) lane.draw(most, counters);
    }
    this.axis.draw();
    this.heatMap?.draw();
    this.#point();
  }

  #point() {
    for (const chart of [this.axis, this.heatMap, ...this.#lanes]) chart?.point();
  }
}

/** @param {Report} report */
function guideTo({ grid }) {
  const resolution = grid
    ? `A line is the mean and its band the range, in windows of ${duration(grid.width)}; a bar under a chart marks full resolution.`
    : "All is at full resolution. Where several samples share a pixel, a line is their mean and its band their range.";
  return `Drag to zoom, double-click to reset. ${resolution}`;
}

async function main() {
  const report = await load();
  const timeline = byId("timeline", HTMLElement);
  timeline.hidden = false;
  byId("guide", HTMLElement).textContent = guideTo(report);
  const charts = new Charts(report);
  charts.show(0);

  for (const button of document.querySelectorAll("button")) {
    if ("ports" in button.dataset) button.onclick = () => charts.follow(button.dataset);
  }
  let width = timeline.clientWidth;
  new ResizeObserver(() => {
    if (timeline.clientWidth !== width) requestAnimationFrame(() => charts.redraw());
    width = timeline.clientWidth;
  }).observe(timeline);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.redraw());
}

await main();
