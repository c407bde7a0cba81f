// The jobs' steps: the choice of a job, how long each of its steps took, and the choice of one of those.
import { numberIn, remember } from "./address.js";
import { byId, drawScale, lineColor, penFor, reveal, themed } from "./canvas.js";
import { greatest } from "./data.js";
import { duration, roundUp, scaleTop } from "./format.js";
import { labelHeight } from "./hosts.js";
import { OneStep } from "./step.js";
import { View } from "./view.js";
/** @import { Bar, Job } from "./data.js" */

export class Steps {
  card = byId("steps", HTMLElement);
  #bars = byId("step-times", HTMLCanvasElement);
  #jobChoice = byId("job-choice", HTMLSelectElement);
  #choice = byId("step-choice", HTMLSelectElement);
  /** Its "time" counts steps: step 1 lies between 1 and 2. */
  #all = new View(byId("all-steps", HTMLElement), "steps-", 5);
  #one = new View(byId("one-step", HTMLElement), "step-", 1e-3);
  /** @type {OneStep} */
  #step;

  /**
   * @param {Job[]} jobs the one to start with comes first
   * @param {(link: {host?: string, from: number, to: number}) => void} showPorts
   */
  constructor(jobs, showPorts) {
    this.jobs = jobs;
    this.#step = this.#open(jobs[0]);
    this.#jobChoice.append(...[...jobs].sort((a, b) => a.number - b.number).map(({ label, number }) => new Option(label, String(number))));

    this.#jobChoice.onchange = () => this.#choose(Number(this.#jobChoice.value), NaN, this.card);
    this.#choice.onchange = () => this.#choose(this.job.number, Number(this.#choice.value), this.#one.card);
    byId("step-ports", HTMLElement).onclick = () => {
      const { bar, culpritRow } = this.#step;
      showPorts({ host: this.job.rows[culpritRow]?.host, from: bar.start, to: bar.start + bar.length });
    };
    this.#all.addEventListener("pick", () => this.#pointedBar && this.#choose(this.job.number, this.#pointedBar.number, this.card));
    this.#all.addEventListener("zoom", () => this.#drawBars());
    this.#all.addEventListener("point", () => this.#pointAtBars());
    this.#one.addEventListener("zoom", () => this.#step.draw());
    this.#one.addEventListener("point", () => this.#step.point());
  }

  get job() {
    return this.#step.job;
  }

  /** @returns {Bar | undefined} */
  get #pointedBar() {
    return this.job.bars[this.#all.pointedStop];
  }

  /** @param {Job} job */
  #open(job) {
    this.#all.cover(1, job.count + 1);
    this.#all.stops = job.bars.map(({ number }) => number + 0.5);
    const option = (/** @type {Bar} */ bar) => new Option(`${bar.number}: ${bar.unfinished ? "unfinished" : duration(bar.length)}`, String(bar.number));
    this.#choice.replaceChildren(...job.bars.filter(({ rows }) => rows).map(option));
    byId("steps-waiting-key", HTMLElement).hidden = !job.bars.some(({ blamed }) => blamed);
    return new OneStep(job, this.#one);
  }

  /** @param {URLSearchParams} state */
  save(state) {
    if (this.job !== this.jobs[0]) state.set("job", String(this.job.number));
    if (this.#step.bar.number !== this.job.first) state.set("step", String(this.#step.bar.number));
    this.#all.save(state);
    this.#one.save(state);
  }

  /** @param {URLSearchParams} state */
  restore(state) {
    this.#show(numberIn(state, "job", NaN), numberIn(state, "step", NaN));
    this.#all.restore(state);
    this.#one.restore(state);
  }

  /**
   * Shows a step, and takes the focus there.
   * @param {number} job
   * @param {number} step
   */
  follow(job, step) {
    this.#show(job, step);
    const { canvas, culpritRow } = this.#step;
    remember(this.#one.card, true);
    reveal(this.card, canvas);
    // The rows of many hosts may be higher than the screen.
    const y = canvas.getBoundingClientRect().top + this.#step.topOf(Math.max(culpritRow, 0) + 0.5);
    if (y < labelHeight || y > innerHeight - labelHeight) scrollBy(0, y - innerHeight / 2);
    canvas.focus({ preventScroll: true });
  }

  /**
   * @param {number} job
   * @param {number} step
   * @param {HTMLElement} place where it was chosen
   */
  #choose(job, step, place) {
    this.#show(job, step);
    remember(place);
  }

  /**
   * Shows the nearest step that is drawn. NaN stands for the job, or the step, to start with.
   * @param {number} jobNumber
   * @param {number} step
   */
  #show(jobNumber, step) {
    const job = this.jobs.find(({ number }) => number === jobNumber) ?? this.jobs[0];
    const isAnother = job !== this.job;
    if (isAnother) this.#step = this.#open(job);
    const distance = (/** @type {Bar} */ bar) => Math.abs(bar.number - (Number.isNaN(step) ? job.first : step));
    const bar = job.bars.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    this.#step.bar = bar;
    this.#jobChoice.value = String(job.number);
    this.#choice.value = String(bar.number);
    this.#one.cover(0, bar.length);
    byId("step-summary", HTMLElement).textContent = this.#describe(bar);
    if (isAnother || this.#all.width === 1) this.#measure();
    this.#draw();
  }

  /** @param {Bar} bar */
  #describe({ number, length, network, last, wait, unfinished }) {
    if (unfinished) return `Step ${number} never ended: the job hung.`;
    const { pipeline, rows } = this.job;
    let waiting = last >= 0 ? ` ${rows[last].host} joined last, and the others waited ${duration(wait)}.` : "";
    if (pipeline && waiting) waiting = ` ${rows[last].host} finished ${duration(wait)} after the rest of its stage.`;
    return `Step ${number} took ${duration(length)}, ${duration(network)} of it on the network.${waiting}`;
  }

  #measure() {
    for (const view of [this.#all, this.#one]) view.measure(this.#step.labelWidth);
  }

  redraw() {
    this.#measure();
    this.#draw();
  }

  #draw() {
    this.#drawBars();
    this.#pointAtBars();
    this.#step.draw();
  }

  #drawBars() {
    const view = this.#all;
    const pen = penFor(this.#bars, 170);
    const box = { left: view.left, width: view.width, top: 10, height: 134 };
    const bars = this.job.bars.filter(({ number }) => number + 1 > view.from && number < view.to);
    const most = scaleTop(1.05 * greatest(bars.map(({ length, unfinished }) => (unfinished ? 1.2 * this.job.median : length))));
    const yOf = drawScale(pen, box, most, "s");
    const colors = [themed("faint"), themed("alert"), lineColor(0)];
    const gap = view.width / view.span > 4 ? 1 : 0;
    // Layer by layer, so that where steps share a pixel the highest of each is seen.
    colors.forEach((color, layer) => {
      pen.fillStyle = color;
      for (const bar of bars) {
        // A step that never ended has no length, and fills the chart.
        const heights = bar.unfinished ? [most, bar.blamed && most, 0] : [bar.length, Math.min(bar.network + bar.blamed, bar.length), bar.network];
        const height = heights[layer];
        const left = Math.round(view.xOf(bar.number));
        pen.fillRect(left, yOf(height), Math.max(Math.round(view.xOf(bar.number + 1)) - left - gap, 1), yOf(0) - yOf(height));
      }
    });
    pen.fillStyle = themed("ink");
    for (let x = 0; x < box.width - 4 && yOf(this.job.median) >= box.top; x += 8) pen.fillRect(box.left + x, Math.round(yOf(this.job.median)), 4, 1);
    if (bars.includes(this.#step.bar)) {
      const left = Math.round(view.xOf(this.#step.bar.number));
      pen.fillRect(left - 1, yOf(0) + 2, Math.max(Math.round(view.xOf(this.#step.bar.number + 1)) - left + 1, 4), 4);
    }
    pen.fillStyle = themed("quiet");
    pen.fillText("step", view.left - 6, yOf(0) + 16);
    pen.textAlign = "center";
    for (const { number } of bars.filter(({ unfinished }) => unfinished)) {
      // Its top is torn off.
      const [left, right] = [view.xOf(number), view.xOf(number + 1)];
      for (const y of [4, 10, 16]) pen.clearRect(left, box.top + y, right - left + 1, 3);
    }
    const every = roundUp(Math.max((view.span * 60) / view.width, 1), [1, 2, 5]);
    for (let number = Math.ceil((view.from - 0.5) / every) * every; number + 0.5 <= view.to; number += every) {
      pen.fillText(String(number), view.xOf(number + 0.5), yOf(0) + 16);
    }
  }

  #pointAtBars() {
    const bar = this.#pointedBar;
    byId("step-times-readout", HTMLElement).textContent = bar ? this.#describe(bar) : `The median is ${duration(this.job.median)}. Click a step to see it below.`;
  }
}
