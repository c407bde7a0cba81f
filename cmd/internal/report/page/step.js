// One step across a job's hosts: what each sent, where a delay enters, and the signal of its cause.
import { ticksOf } from "./axis.js";
import { byId, drawScale, lineColor, penFor, stripes, themed } from "./canvas.js";
import { decode, greatest } from "./data.js";
import { duration, elapsed, quantity, scaleTop } from "./format.js";
import { HostNames, labelHeight, shortened } from "./hosts.js";
/** @import { Delay, Job } from "./data.js" */
/** @import { View } from "./view.js" */

/** Less than this share of the step's highest rate is drawn apart: acknowledgements, or word that a host is ready. */
const trickle = 0.02;
/** The room for a role's name, before those of its hosts. */
const roleWidth = 62;

export class OneStep {
  canvas = byId("step-hosts", HTMLCanvasElement);
  #signal = byId("step-signal", HTMLCanvasElement);

  /**
   * @param {Job} job
   * @param {View} view whose time counts from the start of the step
   */
  constructor(job, view) {
    this.job = job;
    this.view = view;
    this.bar = job.bars[0];
    const hosts = [...new Set(job.rows.map(({ host }) => host))];
    const short = shortened(hosts);
    const labels = job.rows.map(({ name, host }) => short[hosts.indexOf(host)] + name.slice(host.length));
    this.names = new HostNames(labels, job.rows.map(({ flagged }) => flagged));
    this.indent = job.rows[0].role ? roleWidth : 0;
    this.rowHeight = Math.min(Math.max(Math.floor(400 / job.rows.length), 1), 30);
    view.rows.set(this.canvas, { top: this.topOf(0), height: this.rowHeight, count: job.rows.length });
    const named = job.bars.flatMap(({ delays }) => delays ?? []).filter(({ rows }) => rows.length);
    byId("step-own-key", HTMLElement).hidden = !named.some(({ start, due }) => start < due);
    byId("step-delay-key", HTMLElement).hidden = !named.length;
  }

  get labelWidth() {
    return this.indent + this.names.width;
  }

  /** The row to look at in this step, or -1: where a delay enters, one that a finding names, or else the last to join. */
  get culpritRow() {
    const { bar: { delays, last }, job: { rows } } = this;
    const flagged = rows.findIndex((row) => row.flagged);
    return delays?.[0]?.rows[0] ?? (rows[last]?.flagged || flagged < 0 ? last : flagged);
  }

  /** @param {number} row */
  topOf(row) {
    return labelHeight / 2 + row * this.rowHeight;
  }

  /** The height of a row without the gap above it. */
  get #room() {
    return this.rowHeight >= 6 ? this.rowHeight - 2 : this.rowHeight;
  }

  draw() {
    const { bar, job, view } = this;
    const bottom = this.topOf(job.rows.length);
    const pen = penFor(this.canvas, bottom + 24);
    const delays = bar.delays ?? [];
    pen.fillStyle = themed("band");
    job.rows.forEach((_, row) => this.#fill(pen, row, view.from, view.to));
    for (const delay of delays) this.#drawDelay(pen, delay);
    this.#drawSending(pen);
    this.names.draw(pen, view.left, this.rowHeight, this.indent);
    this.#drawRoles(pen);
    this.#labelDelays(pen);
    if (!delays.length && bar.rows && bar.last >= 0 && bar.joined > view.from && bar.joined < view.to) this.#drawJoining(pen, bottom);
    this.#drawTicks(pen, bottom);
    this.#drawSignal();
    this.point();
  }

  /**
   * Fills a row between two times.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} row
   * @param {number} from
   * @param {number} to
   */
  #fill(pen, row, from, to) {
    const [left, right] = [from, to].map((time) => Math.round(this.view.xOf(time)));
    pen.fillRect(left, this.topOf(row + 1) - this.#room, right - left, this.#room);
  }

  /**
   * A delay for which no host is named is grey in every row.
   * @param {CanvasRenderingContext2D} pen
   * @param {Delay} delay
   */
  #drawDelay(pen, { rows, start, due, end }) {
    pen.fillStyle = themed(rows.length ? "late" : "rule");
    for (const row of rows.length ? rows : this.job.rows.keys()) this.#fill(pen, row, rows.length ? start : due, end);
    pen.fillStyle = themed("delay");
    for (const row of rows) this.#fill(pen, row, due, end);
  }

  /**
   * Draws what each row sent as an area. The scale is that of one port, so that a port can be compared with a host.
   * @param {CanvasRenderingContext2D} pen
   */
  #drawSending(pen) {
    const { bar, job, view } = this;
    const rows = (bar.rows ?? []).map((row, i) => row.map((code) => decode(code) / job.rows[i].ports));
    const most = greatest(rows.map(greatest));
    const [flaw, data, unknown, room] = [themed("flaw"), lineColor(0), stripes(pen), this.#room];
    rows.forEach((row, place) => row.forEach((rate, i) => {
      const [left, right] = [i, i + 1].map((edge) => Math.round(view.xOf((edge * bar.length) / row.length)));
      if (rate === 0 || left === right && (left === view.left || left === view.left + view.width)) return;
      if (Number.isNaN(rate)) {
        pen.fillStyle = unknown;
        pen.globalAlpha = 0.5;
        pen.fillRect(left, this.topOf(place + 1) - room, right - left, room);
        return;
      }
      // A thin row has no room for an area, so its colour shows the rate.
      const share = rate < trickle * most ? 0.2 : rate / most;
      const height = room >= 8 ? Math.max(share * room, 1) : room;
      pen.fillStyle = rate < trickle * most ? flaw : data;
      pen.globalAlpha = room >= 8 ? 1 : 0.3 + 0.7 * share;
      pen.fillRect(left, this.topOf(place + 1) - height, Math.max(right - left, 1), height);
    }));
    pen.globalAlpha = 1;
    const each = job.rows.some(({ ports }) => ports > 1) ? " a port" : "";
    byId("step-top", HTMLElement).textContent = most ? `, up to ${quantity(most, "b/s")}${each}` : "";
  }

  /**
   * Names each role, and parts it from the one before.
   * @param {CanvasRenderingContext2D} pen
   */
  #drawRoles(pen) {
    const { job: { rows }, view } = this;
    let free = 0;
    pen.textAlign = "left";
    rows.forEach(({ role }, first) => {
      if (!role || role === rows[first - 1]?.role) return;
      const y = this.topOf(first + rows.filter((row) => row.role === role).length / 2);
      pen.fillStyle = themed("faint");
      if (first) pen.fillRect(14, this.topOf(first), view.left + view.width - 14, 1);
      if (y < free) return;
      pen.fillStyle = themed("ink");
      pen.fillText(role, 14, y + 1);
      free = y + labelHeight + 2;
    });
  }

  /** @param {CanvasRenderingContext2D} pen */
  #labelDelays(pen) {
    /** @type {number[]} */
    const taken = [];
    for (const { rows, due, end, label } of this.bar.delays ?? []) {
      const row = rows[0] ?? this.job.rows.length >> 1;
      if (end <= this.view.from || due >= this.view.to || taken.some((other) => Math.abs(other - row) * this.rowHeight < labelHeight)) continue;
      const [from, to] = [due, end].map((time) => this.view.xOf(time));
      const width = pen.measureText(label).width + 10;
      // It stands in the delay, or else beside it.
      const fits = to - from >= width;
      const beside = from - width >= this.view.left ? from - width : to;
      this.#write(pen, label, 5 + (fits ? (from + to - width) / 2 : beside), row, rows.length ? "alert" : "ink", fits);
      taken.push(row);
    }
  }

  /**
   * Marks the moment at which the last host joined.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} bottom of the rows
   */
  #drawJoining(pen, bottom) {
    const { bar, view } = this;
    const x = Math.round(view.xOf(bar.joined));
    const label = `${this.names.labels[bar.last]} ${this.job.pipeline ? "is done" : "joins"}`;
    const width = pen.measureText(label).width;
    const tone = bar.blamed ? "alert" : "quiet";
    pen.fillStyle = themed(tone);
    pen.fillRect(x - 1, 0, 1, bottom);
    this.#write(pen, label, x - view.left > width + 8 ? x - width - 6 : x + 4, bar.last, tone);
  }

  /**
   * Writes over a row, with a halo that hides little of it.
   * @param {CanvasRenderingContext2D} pen
   * @param {string} label
   * @param {number} x
   * @param {number} row
   * @param {string} tone
   * @param {boolean} isBoxed set if there is nothing to hide
   */
  #write(pen, label, x, row, tone, isBoxed = false) {
    const y = this.topOf(row) + Math.min(this.rowHeight / 2 + 1, 14);
    pen.textAlign = "left";
    pen.fillStyle = pen.strokeStyle = themed("card");
    pen.lineWidth = 3;
    if (isBoxed) pen.fillRect(x - 3, y - labelHeight / 2 - 1, pen.measureText(label).width + 6, labelHeight + 2);
    else pen.strokeText(label, x, y + 1);
    pen.fillStyle = themed(tone);
    pen.fillText(label, x, y + 1);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} bottom of the rows
   */
  #drawTicks(pen, bottom) {
    const { bar, view } = this;
    pen.fillStyle = themed("quiet");
    pen.textAlign = "center";
    for (const time of ticksOf(view).times) {
      const label = time ? `${Number((time * (bar.length < 10 ? 1000 : 1)).toFixed(3))} ${bar.length < 10 ? "ms" : "s"}` : "0";
      const x = Math.round(view.xOf(time));
      pen.fillRect(x, bottom, 1, 4);
      pen.fillText(label, Math.min(x, view.left + view.width + 12 - pen.measureText(label).width / 2), bottom + 14);
    }
  }

  /** Draws the cause's series on the step's axis: the culprit's over those of some others. */
  #drawSignal() {
    const { bar: { signal, length }, view } = this;
    byId("step-cause", HTMLElement).hidden = !signal;
    if (!signal) return;
    byId("step-cause-name", HTMLElement).textContent = `Cause: ${signal.cause}`;
    byId("step-cause-own", HTMLElement).textContent = `${signal.series} on ${signal.hosts[0]}${signal.unit ? ", as a share of the time" : ""}`;
    byId("step-cause-others", HTMLElement).textContent = `on ${signal.hosts.length === 2 ? signal.hosts[1] : `${signal.hosts.length - 1} other hosts`}`;
    const pen = penFor(this.#signal, 62);
    const lines = signal.values.map((codes) => codes.map(decode));
    const yOf = drawScale(pen, { left: view.left, width: view.width, top: 8, height: 46 }, scaleTop(greatest(lines.map(greatest))), signal.unit);
    for (const [host, values] of [...lines.entries()].reverse()) {
      pen.beginPath();
      values.forEach((value, i) => {
        if (Number.isNaN(value)) return;
        const [left, right] = [i, i + 1].map((edge) => view.xOf((edge * length) / values.length));
        if (left === right) return;
        pen[Number.isNaN(values[i - 1] ?? NaN) ? "moveTo" : "lineTo"](left, yOf(value));
        pen.lineTo(right, yOf(value));
      });
      pen.strokeStyle = themed(host ? "quiet" : "alert");
      pen.lineWidth = host ? 1 : 2;
      pen.stroke();
    }
  }

  point() {
    const { bar, job } = this;
    const { pointer, pointed } = this.view;
    const read = (/** @type {number[]} */ codes, /** @type {string} */ unit) => {
      const value = decode(codes[Math.floor((pointed / bar.length) * codes.length)]);
      return Number.isNaN(value) ? "not recorded" : quantity(value, unit);
    };
    const row = pointer?.canvas === this.canvas ? bar.rows?.[pointer.row] : undefined;
    let text = job.remark;
    if (pointer && row) {
      const { name, role } = job.rows[pointer.row];
      text = `${name}${role && ` (${role})`}, ${duration(pointed)} into the step: ${read(row, "b/s")}`;
    } else if (pointer?.canvas === this.#signal && bar.signal) {
      const { hosts, values, unit } = bar.signal;
      text = `${duration(pointed)} into the step: ${hosts.map((host, i) => `${host} ${read(values[i], unit)}`).join(", ")}`;
    } else if (!bar.rows) {
      text = `This step is not kept in detail. The menu has those that are; or write a report with --from ${elapsed(Math.max(bar.start - 10 * job.median, 0), 0.1)} --to ${elapsed(bar.start + bar.length + 10 * job.median, 0.1)}.`;
    }
    byId("step-hosts-readout", HTMLElement).textContent = text;
  }
}
