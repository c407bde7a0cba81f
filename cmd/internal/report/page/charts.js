// The charts over time, kept in step with each other.
import { remember } from "./address.js";
import { Axis } from "./axis.js";
import { byId, reveal } from "./canvas.js";
import { greatest, groupBy } from "./data.js";
import { scaleTop } from "./format.js";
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
function choicesOf({ ports, featured, findings }, hosts) {
  /** @type {{name: string, ports: Port[], host?: string, finding?: number}[]} */
  const choices = [];
  const add = (/** @type {string} */ name, /** @type {Port[]} */ all, /** @type {object} */ about) => {
    for (let i = 0; i < all.length; i += mostPanels) {
      const part = all.slice(i, i + mostPanels);
      choices.push({ name: all.length > mostPanels ? `${name}: ${i + 1} to ${i + part.length} of ${all.length}` : name, ports: part, ...about });
    }
  };
  const flagged = featured.map((index) => ports[index]);
  const peer = ports.find((port) => !port.flagged && port.device === flagged[0]?.device);
  if (flagged.length && ports.length > (hosts.size > 1 ? 4 : mostPanels)) {
    choices.push(peer ? { name: "with findings, and one without", ports: [...flagged, peer] } : { name: "with findings", ports: flagged });
  }
  if (hosts.size > 1 && ports.length <= mostPanels) choices.push({ name: "all", ports });
  for (const [host, own] of hosts) add(`of ${host}`, own, { host });
  findings.forEach(({ topic, ports: places }, finding) => {
    if (places.length > 1) add(`of finding ${finding + 1} (${topic})`, places.map((place) => ports[place]), { finding });
  });
  return choices;
}

export class Charts {
  card = byId("timeline", HTMLElement);
  #choice = byId("choice", HTMLSelectElement);
  /** The same menu, beside the table of percentiles. */
  #spreadChoice = byId("spread-choice", HTMLSelectElement);
  /** @type {Map<Port, ReturnType<typeof newPanel>>} kept once made, so that Back finds what had the focus */
  #panels = new Map();
  /** @type {Lane[]} */
  #lanes = [];

  /** @param {Report} report */
  constructor(report) {
    const hosts = groupBy(report.ports, (port) => port.host);
    this.report = report;
    this.view = new View(this.card, "", 20e-6);
    this.view.cover(report.start, report.end);
    this.axis = new Axis(report, this.view);
    this.heatMap = hosts.size > 1 && report.ports.some((port) => port.lines.length) ? new HeatMap(report, this.view, hosts) : null;
    this.choices = choicesOf(report, hosts);

    for (const menu of [this.#choice, this.#spreadChoice]) {
      const bar = menu.parentElement ?? menu;
      menu.append(...this.choices.map(({ name }) => new Option(name)));
      bar.hidden = this.choices.length === 1;
      menu.onchange = () => {
        // The charts above may change their height.
        const { top } = menu.getBoundingClientRect();
        this.#show(menu.selectedIndex);
        scrollBy(0, menu.getBoundingClientRect().top - top);
        remember(bar);
      };
    }
    this.view.addEventListener("zoom", () => this.#draw());
    this.view.addEventListener("point", () => this.#point());
    this.view.addEventListener("pick", () => this.#pick());
    this.view.measure(this.heatMap?.names.width ?? 0);
  }

  get #shown() {
    return this.choices[this.#choice.selectedIndex].ports;
  }

  /** @param {URLSearchParams} state */
  save(state) {
    this.view.save(state);
    if (this.#choice.selectedIndex > 0) state.set("ports", this.#choice.value);
    this.heatMap?.save(state);
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    this.heatMap?.restore(state);
    this.view.restore(state);
    this.#show(Math.max([...this.#choice.options].findIndex(({ value }) => value === state.get("ports")), 0));
  }

  #pick() {
    const picked = this.heatMap?.pointed();
    const phase = this.axis.pointedPhase();
    if (picked) this.#show(this.choices.findIndex(({ host }) => host === picked[0]));
    if (phase) this.view.zoom(phase.start, phase.end);
    remember(this.card);
  }

  /** @param {Port} port */
  #panelOf(port) {
    const panel = this.#panels.get(port) ?? newPanel(this.report, this.view, port);
    this.#panels.set(port, panel);
    return panel;
  }

  /** @param {number} choice */
  #show(choice) {
    this.#choice.selectedIndex = this.#spreadChoice.selectedIndex = choice;
    const panels = this.#shown.map((port) => this.#panelOf(port));
    const lanes = panels.flatMap((panel) => panel.lanes);
    // A canvas that is put away need not hold its pixels.
    for (const lane of this.#lanes) if (!lanes.includes(lane)) lane.canvas.width = 0;
    this.#lanes = lanes;
    const holder = byId("ports", HTMLElement);
    if (holder.children.length !== panels.length || panels.some(({ node }, i) => holder.children[i] !== node)) {
      holder.replaceChildren(...panels.map(({ node }) => node));
    }
    this.#draw();
    drawSpread(this.report, this.#shown);
  }

  /**
   * Shows what a finding, a step or a row of a table is about, and takes the focus there.
   * @param {{ports?: number[], host?: string, finding?: number, from?: number, to?: number}} link
   */
  follow({ ports = [], host, finding, from = this.view.start, to = this.view.end }) {
    const about = this.report.findings[finding ?? -1];
    const ofHost = this.report.ports.filter((port) => port.host === host).sort((a, b) => Number(b.flagged) - Number(a.flagged));
    const wanted = [...ofHost, ...(about?.ports ?? ports).map((place) => this.report.ports[place])];
    const holds = (/** @type {{ports: Port[]}} */ choice) => wanted.every((port) => choice.ports.includes(port));
    const candidates = [
      about ? this.choices.findIndex((choice) => choice.finding === finding) : -1,
      holds({ ports: this.#shown }) ? this.#choice.selectedIndex : -1,
      this.choices.findIndex(holds),
      this.choices.findIndex((choice) => choice.ports.includes(wanted[0])),
    ];
    if (about) this.heatMap?.choose(about.counter);
    this.view.zoom(from, to);
    this.#show(candidates.find((index) => index >= 0) ?? 0);

    const panel = wanted.length ? this.#panelOf(wanted[0]) : undefined;
    const lane = panel?.lanes.find(({ lines }) => lines.some(({ counter }) => counter === about?.counter)) ?? panel?.lanes[0];
    const target = panel?.node ?? this.card;
    remember(target, true);
    reveal(target, lane?.canvas);
    (lane?.canvas ?? target.querySelector("canvas") ?? target).focus({ preventScroll: true });
  }

  redraw() {
    this.view.measure(this.heatMap?.names.width ?? 0);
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
