// The report's data, as data.go packs it, and its reduction to columns of pixels.
// Times are in seconds since the capture's start.

/**
 * @typedef {{start: number, lengthsNs: number[], rates: number[], uncertain?: number[]}} Stretch
 * @typedef {{counter: string, lane: string, unit: string, index: number,
 *   stretches?: Stretch[], uncertain?: number[], curve?: number[], summary: string[]}} Line
 * @typedef {{host: string, device: string, bitsPerSecond: number, simulated: boolean,
 *   flagged: boolean, lines: Line[], still: string[], remarks: string[]}} Port
 * @typedef {{topic: string, ports: number[], counter: string, job: number, step: number, inStep: boolean}} Finding
 * @typedef {{rows: number[], start: number, due: number, end: number, label: string}} Delay
 * @typedef {{cause: string, series: string, unit: string, hosts: string[], values: number[][]}} Signal
 * @typedef {{number: number, start: number, length: number, network: number, unfinished?: boolean, last: number, wait: number,
 *   joined: number, blamed: number, rows?: number[][], delays?: Delay[], signal?: Signal}} Bar
 * @typedef {{name: string, host: string, role: string, ports: number, flagged: boolean}} Row
 * @typedef {{number: number, label: string, pipeline: boolean, rows: Row[], count: number, median: number, bars: Bar[],
 *   first: number, remark: string}} Job
 * @typedef {{column: string, sizes: {label: string, rates: number[], readout: string}[]}} Run
 * @typedef {{name: string, start: number, end: number}} Phase
 * @typedef {{start: number, width: number, count: number}} Grid
 * @typedef {{start: number, end: number, localOriginMs: number, zone: string, grid: Grid | null,
 *   phases: Phase[], ports: Port[], findings: Finding[], featured: number[], stepSeconds: number, jobs: Job[] | null,
 *   sweeps: Run[] | null, counter: string, curvePerDecade: number, codes: Uint16Array}} Report
 */

/** @param {string} id of an element that holds gzip in base 64 */
async function unpack(id) {
  const text = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @returns {Promise<Report>} */
export async function load() {
  const report = await (await unpack("data")).json();
  return { ...report, codes: new Uint16Array(await (await unpack("codes")).arrayBuffer()) };
}

const ratesByCode = new Float64Array(1 << 16).map((_, code) =>
  code < 2 ? [NaN, 0][code] : (100 + ((code - 2) % 900)) * 10 ** (Math.floor((code - 2) / 900) - 32));

/**
 * Returns the rate that a code of grid.go stands for, or NaN.
 * @param {number} code
 */
export function decode(code) {
  return ratesByCode[code];
}

/** The least, mean and greatest rate in each of some equal columns of time; NaN where there is none. */
export class Columns {
  /**
   * @param {number} from
   * @param {number} to
   * @param {number} count
   */
  constructor(from, to, count) {
    this.from = from;
    this.width = (to - from) / count;
    this.count = count;
    this.min = new Float64Array(count).fill(NaN);
    this.mean = this.min.slice();
    this.max = this.min.slice();
    this.weight = new Float64Array(count);
    /** The share of each column in which reads were missed. */
    this.missed = new Float64Array(count);
  }

  /**
   * Returns a time's place, counted in columns.
   * @param {number} time
   */
  place(time) {
    return (time - this.from) / this.width;
  }

  /**
   * Adds a window to every column that it touches, so that no extreme is lost.
   * @param {number} start
   * @param {number} end
   * @param {number} min
   * @param {number} mean
   * @param {number} max
   * @param {boolean} uncertain
   */
  add(start, end, min, mean, max, uncertain) {
    if (Number.isNaN(mean)) return;
    const left = Math.max(this.place(start), 0);
    const right = Math.min(this.place(end), this.count);
    for (let i = Math.floor(left); i < right; i++) {
      const weight = Math.min(right, i + 1) - Math.max(left, i);
      if (weight <= 0) continue;
      const first = this.weight[i] === 0;
      this.weight[i] += weight;
      if (uncertain) this.missed[i] += weight;
      this.min[i] = first ? min : Math.min(this.min[i], min);
      this.max[i] = first ? max : Math.max(this.max[i], max);
      this.mean[i] = first ? mean : this.mean[i] + ((mean - this.mean[i]) * weight) / this.weight[i];
    }
  }

  /**
   * Reports whether reads were missed for much of a column.
   * @param {number} column
   */
  isUncertain(column) {
    return this.missed[column] > 0.25;
  }

  /**
   * Empties the columns that lie wholly between two times.
   * @param {number} start
   * @param {number} end
   */
  clear(start, end) {
    const left = Math.max(Math.ceil(this.place(start) - 1e-3), 0);
    const right = Math.max(Math.floor(this.place(end) + 1e-3), 0);
    for (const shares of [this.weight, this.missed]) shares.fill(0, left, right);
    for (const values of [this.min, this.mean, this.max]) values.fill(NaN, left, right);
  }
}

/** @param {Stretch} stretch */
export function endOf(stretch) {
  return stretch.start + stretch.lengthsNs.reduce((sum, ns) => sum + ns, 0) / 1e9;
}

/**
 * Reduces a line to columns: from the grid, and at full resolution where that tells more.
 * @param {Report} report
 * @param {Line} line
 * @param {{from: number, to: number}} view
 * @param {number} count
 */
export function reduce({ grid, codes }, line, view, count) {
  const columns = new Columns(view.from, view.to, count);
  if (grid) {
    const first = Math.max(Math.floor((view.from - grid.start) / grid.width), 0);
    const last = Math.min(Math.ceil((view.to - grid.start) / grid.width), grid.count);
    const missed = new Set(line.uncertain);
    for (let i = first, at = 3 * grid.count * line.index + first; i < last; i++, at++) {
      const start = grid.start + i * grid.width;
      columns.add(start, start + grid.width, decode(codes[at]), decode(codes[at + grid.count]), decode(codes[at + 2 * grid.count]), missed.has(i));
    }
    if (columns.width >= grid.width) return columns;
  }
  for (const stretch of line.stretches ?? []) {
    columns.clear(stretch.start, endOf(stretch));
    const uncertain = new Set(stretch.uncertain);
    let ns = 0;
    stretch.lengthsNs.forEach((length, i) => {
      const rate = decode(stretch.rates[i]);
      columns.add(stretch.start + ns / 1e9, stretch.start + (ns + length) / 1e9, rate, rate, rate, uncertain.has(i));
      ns += length;
    });
  }
  return columns;
}

/**
 * Returns the greatest of some rates, or 0.
 * @param {Iterable<number>} rates
 */
export function greatest(rates) {
  let top = 0;
  for (const rate of rates) if (rate > top) top = rate;
  return top;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}
