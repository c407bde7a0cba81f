// The job's steps: how long each took, and one of them across all hosts.
import { numberIn, remember } from "./address.js";
import { ticksOf } from "./axis.js";
import { byId, drawScale, lineColor, penFor, reveal, themed } from "./canvas.js";
import { decode, greatest } from "./data.js";
import { duration, elapsed, quantity, roundUp, scaleTop } from "./format.js";
import { HostNames, labelHeight } from "./hosts.js";
import { View } from "./view.js";
/** @import { Bar, Loop } from "./data.js" */

/** Less than this share of the step's highest rate is drawn apart: acknowledgements, or word that a host is ready. */
const trickle = 0.02;

export class Steps {
  card = byId("steps", HTMLElement);
  #bars = byId("step-times", HTMLCanvasElement);
  #rows = byId("step-hosts", HTMLCanvasElement);
  #choice = byId("step-choice", HTMLSelectElement);
  /** Its "time" counts steps: step 1 lies between 1 and 2. */
  #all = new View(byId("all-steps", HTMLElement), "steps-", 5);
  /** Its time counts from the start of the step. */
  #one = new View(byId("one-step", HTMLElement), "step-", 1e-3);

  /**
   * @param {Loop} loop
   * @param {(link: {host?: string, from: number, to: number}) => void} showPorts
   */
  constructor(loop, showPorts) {
    this.loop = loop;
    this.bar = loop.bars[0];
    this.names = new HostNames(loop.hosts, loop.flagged);
    this.rowHeight = Math.min(Math.max(Math.floor(400 / loop.hosts.length), 1), 30);
    this.#one.rows.set(this.#rows, { top: labelHeight / 2, height: this.rowHeight, count: loop.hosts.length });
    this.#all.cover(1, loop.count + 1);
    this.#all.stops = loop.bars.map(({ number }) => number + 0.5);
    for (const bar of loop.bars) if (bar.rows) this.#choice.append(new Option(`${bar.number}: ${duration(bar.length)}`, String(bar.number)));

    this.#choice.onchange = () => this.#choose(Number(this.#choice.value), this.#one.card);
    byId("step-ports", HTMLElement).onclick = () => showPorts({ host: this.#culprit, from: this.bar.start, to: this.bar.start + this.bar.length });
    this.#all.addEventListener("pick", () => this.#pointedBar && this.#choose(this.#pointedBar.number, this.card));
    this.#all.addEventListener("zoom", () => this.#drawBars());
    this.#all.addEventListener("point", () => this.#pointAtBars());
    this.#one.addEventListener("zoom", () => this.#drawRows());
    this.#one.addEventListener("point", () => this.#pointAtRows());
  }

  /** @returns {Bar | undefined} */
  get #pointedBar() {
    return this.loop.bars[this.#all.pointedStop];
  }

  /** The row of the host to look at in this step, or -1: one that a finding names, or else the last to join. */
  get #culpritRow() {
    const { flagged } = this.loop;
    return flagged[this.bar.last] || !flagged.includes(true) ? this.bar.last : flagged.indexOf(true);
  }

  /** @returns {string | undefined} */
  get #culprit() {
    return this.loop.hosts[this.#culpritRow];
  }

  /** @param {URLSearchParams} state */
  save(state) {
    if (this.bar.number !== this.loop.first) state.set("step", String(this.bar.number));
    this.#all.save(state);
    this.#one.save(state);
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    this.#show(numberIn(state, "step", this.loop.first));
    this.#all.restore(state);
    this.#one.restore(state);
  }

  /**
   * Shows a step, and takes the focus there.
   * @param {number} number
   */
  follow(number) {
    this.#show(number);
    remember(this.#one.card, true);
    reveal(this.card, this.#rows);
    // The rows of many hosts may be higher than the screen.
    const y = this.#rows.getBoundingClientRect().top + labelHeight / 2 + (Math.max(this.#culpritRow, 0) + 0.5) * this.rowHeight;
    if (y < labelHeight || y > innerHeight - labelHeight) scrollBy(0, y - innerHeight / 2);
    this.#rows.focus({ preventScroll: true });
  }

  /**
   * @param {number} number
   * @param {HTMLElement} place where it was chosen
   */
  #choose(number, place) {
    this.#show(number);
    remember(place);
  }

  /** @param {number} number */
  #nearest(number) {
    return this.loop.bars.reduce((best, bar) => (Math.abs(bar.number - number) < Math.abs(best.number - number) ? bar : best));
  }

  /** @param {number} number */
  #show(number) {
    this.bar = this.#nearest(number);
    this.#choice.value = String(this.bar.number);
    this.#one.cover(0, this.bar.length);
    byId("step-summary", HTMLElement).textContent = this.#describe(this.bar);
    if (this.#all.width === 1) this.#measure();
    this.#draw();
  }

  /** @param {Bar} bar */
  #describe({ number, length, network, last, wait }) {
    const waiting = last >= 0 ? ` ${this.loop.hosts[last]} joined last, and the others waited ${duration(wait)}.` : "";
    return `Step ${number} took ${duration(length)}, ${duration(network)} of it on the network.${waiting}`;
  }

  #measure() {
    for (const view of [this.#all, this.#one]) view.measure(this.names.width);
  }

  redraw() {
    this.#measure();
    this.#draw();
  }

  #draw() {
    this.#drawBars();
    this.#drawRows();
    this.#pointAtBars();
    this.#pointAtRows();
  }

  /**
   * Returns how long a step waited for a host that a finding names.
   * @param {Bar} bar
   */
  #blamed({ last, wait }) {
    return this.loop.flagged[last] ? wait : 0;
  }

  #drawBars() {
    const view = this.#all;
    const pen = penFor(this.#bars, 170);
    const box = { left: view.left, width: view.width, top: 10, height: 134 };
    const bars = this.loop.bars.filter(({ number }) => number + 1 > view.from && number < view.to);
    const yOf = drawScale(pen, box, scaleTop(greatest(bars.map(({ length }) => length))), "s");
    const colors = [themed("faint"), themed("alert"), lineColor(0)];
    const gap = view.width / view.span > 4 ? 1 : 0;
    // Layer by layer, so that where steps share a pixel the highest of each is seen.
    colors.forEach((color, layer) => {
      pen.fillStyle = color;
      for (const bar of bars) {
        const height = Math.min([bar.length, bar.network + this.#blamed(bar), bar.network][layer], bar.length);
        const left = Math.round(view.xOf(bar.number));
        pen.fillRect(left, yOf(height), Math.max(Math.round(view.xOf(bar.number + 1)) - left - gap, 1), yOf(0) - yOf(height));
      }
    });
    pen.fillStyle = themed("ink");
    for (let x = 0; x < box.width - 4 && yOf(this.loop.median) >= box.top; x += 8) pen.fillRect(box.left + x, Math.round(yOf(this.loop.median)), 4, 1);
    if (bars.includes(this.bar)) {
      const left = Math.round(view.xOf(this.bar.number));
      pen.fillRect(left - 1, yOf(0) + 2, Math.max(Math.round(view.xOf(this.bar.number + 1)) - left + 1, 4), 4);
    }
    pen.fillStyle = themed("quiet");
    pen.fillText("step", view.left - 6, yOf(0) + 16);
    pen.textAlign = "center";
    const every = roundUp(Math.max((view.span * 60) / view.width, 1), [1, 2, 5]);
    for (let number = Math.ceil((view.from - 0.5) / every) * every; number + 0.5 <= view.to; number += every) {
      pen.fillText(String(number), view.xOf(number + 0.5), yOf(0) + 16);
    }
  }

  #pointAtBars() {
    const bar = this.#pointedBar;
    byId("step-times-readout", HTMLElement).textContent = bar ? this.#describe(bar) : `The median is ${duration(this.loop.median)}. Click a step to see it below.`;
  }

  /** Draws what each host sent as an area, on one scale. */
  #drawRows() {
    const { rowHeight, bar } = this;
    const view = this.#one;
    const rows = (bar.rows ?? []).map((row) => row.map(decode));
    const bottom = labelHeight / 2 + this.loop.hosts.length * rowHeight;
    const pen = penFor(this.#rows, bottom + 24);
    const most = greatest(rows.map(greatest));
    const [band, late, flaw, data] = [themed("band"), themed("late"), themed("flaw"), lineColor(0)];
    const room = rowHeight >= 6 ? rowHeight - 2 : rowHeight;
    rows.forEach((row, host) => {
      const floor = labelHeight / 2 + (host + 1) * rowHeight;
      pen.fillStyle = host === bar.last && this.#blamed(bar) ? late : band;
      pen.fillRect(view.left, floor - room, view.width, room);
      row.forEach((rate, i) => {
        const [left, right] = [i, i + 1].map((edge) => Math.round(view.xOf((edge * bar.length) / row.length)));
        if (!(rate > 0) || left === right && (left === view.left || left === view.left + view.width)) return;
        // A thin row has no room for an area, so its colour shows the rate.
        const share = rate < trickle * most ? 0.2 : rate / most;
        const height = room >= 8 ? Math.max(share * room, 1) : room;
        pen.fillStyle = rate < trickle * most ? flaw : data;
        pen.globalAlpha = room >= 8 ? 1 : 0.3 + 0.7 * share;
        pen.fillRect(left, floor - height, Math.max(right - left, 1), height);
      });
      pen.globalAlpha = 1;
    });
    this.names.draw(pen, view.left, rowHeight);
    if (rows.length && bar.last >= 0 && bar.joined > view.from && bar.joined < view.to) this.#drawJoining(pen, bottom);
    pen.fillStyle = themed("quiet");
    pen.textAlign = "center";
    for (const time of ticksOf(view).times) {
      const label = time ? `${Number((time * (bar.length < 10 ? 1000 : 1)).toFixed(3))} ${bar.length < 10 ? "ms" : "s"}` : "0";
      const x = Math.round(view.xOf(time));
      pen.fillRect(x, bottom, 1, 4);
      pen.fillText(label, Math.min(x, view.left + view.width + 12 - pen.measureText(label).width / 2), bottom + 14);
    }
    byId("step-top", HTMLElement).textContent = rows.length ? `, up to ${quantity(most, "b/s")}` : "";
  }

  /**
   * Marks the moment at which the last host joined.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} bottom of the rows
   */
  #drawJoining(pen, bottom) {
    const { bar, rowHeight } = this;
    const x = Math.round(this.#one.xOf(bar.joined));
    const label = `${this.names.labels[bar.last]} joins`;
    const fitsBefore = x - this.#one.left > pen.measureText(label).width + 8;
    const y = labelHeight / 2 + bar.last * rowHeight + Math.min(rowHeight / 2, 12);
    pen.fillStyle = themed(this.#blamed(bar) ? "alert" : "quiet");
    pen.fillRect(x - 1, 0, 1, bottom);
    pen.textAlign = fitsBefore ? "right" : "left";
    pen.strokeStyle = themed("card");
    pen.lineWidth = 3;
    pen.strokeText(label, x + (fitsBefore ? -6 : 4), y);
    pen.fillText(label, x + (fitsBefore ? -6 : 4), y);
  }

  #pointAtRows() {
    const { bar, loop } = this;
    const { pointer, pointed } = this.#one;
    const row = bar.rows?.[pointer?.row ?? -1];
    let text = loop.shifted ? "Each row is moved by the offset of its host's clock." : "";
    if (pointer && row) {
      const rate = decode(row[Math.floor((pointed / bar.length) * row.length)]);
      text = `${loop.hosts[pointer.row]}, ${duration(pointed)} into the step: ${Number.isNaN(rate) ? "no rate" : quantity(rate, "b/s")}`;
    } else if (!bar.rows) {
      text = `This step is not kept in detail. The menu has those that are; or write a report with --from ${elapsed(Math.max(bar.start - 10 * loop.median, 0), 0.1)} --to ${elapsed(bar.start + bar.length + 10 * loop.median, 0.1)}.`;
    }
    byId("step-hosts-readout", HTMLElement).textContent = text;
  }
}
