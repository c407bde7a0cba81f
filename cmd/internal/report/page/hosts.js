// The names of hosts, beside a chart that has a row for each.
import { fitted, font, themed } from "./canvas.js";

export const labelHeight = 12;

/**
 * Cuts names down to what tells them apart: "rack07" of "gpu-rack07-node.example.org".
 * @param {string[]} names
 */
function distinctParts(names) {
  const words = names.map((name) => name.split(/(?<=[-._])/));
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const word of words.flatMap((own) => [...new Set(own)])) counts.set(word, (counts.get(word) ?? 0) + 1);
  // First without the words that most have, in case one host is named in another way.
  for (const most of [names.length / 2, names.length - 1]) {
    const parts = words.map((own) => own.filter((word) => (counts.get(word) ?? 0) <= most).join("").replace(/[-._]$/, ""));
    if (parts.every(Boolean) && new Set(parts).size === names.length) return parts;
  }
  return names;
}

/**
 * Leaves out the letters with which all names start and end. Numbers stay whole.
 * @param {string[]} names
 */
function withoutSharedEnds(names) {
  const pieces = names.map((name) => name.match(/\d+|\D/gu) ?? [""]);
  const shared = (/** @type {number} */ at) => pieces.every((own) => own.length > 1 && own.at(at) === pieces[0].at(at));
  let [before, after] = ["", ""];
  for (; shared(-1); after = "…") pieces.forEach((own) => own.pop());
  for (; shared(0); before = "…") pieces.forEach((own) => own.shift());
  return pieces.map((own) => before + own.join("") + after);
}

/**
 * Returns labels that tell some hosts apart, and are short if they can be.
 * @param {string[]} names
 */
export function shortened(names) {
  const fits = (/** @type {string[]} */ all) => all.every((name) => name.length <= 12);
  const parts = fits(names) ? names : distinctParts(names);
  return fits(parts) || names.length === 1 ? parts : withoutSharedEnds(parts);
}

export class HostNames {
  /**
   * @param {string[]} labels
   * @param {boolean[]} flagged
   */
  constructor(labels, flagged) {
    this.labels = labels;
    this.flagged = flagged;
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    if (pen) pen.font = font;
    this.width = this.labels.reduce((most, label) => Math.max(most, pen?.measureText(label).width ?? 0), 0);
  }

  /**
   * Names as many hosts as fit, the flagged ones first.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} left of the plot
   * @param {number} rowHeight
   * @param {number} indent the room to leave before the names
   */
  draw(pen, left, rowHeight, indent = 0) {
    const rows = this.labels.map((label, i) => ({ label, y: labelHeight / 2 + (i + 0.5) * rowHeight, flagged: this.flagged[i] }));
    const [alert, quiet] = ["alert", "quiet"].map(themed);
    /** @type {number[]} */
    const taken = [];
    pen.textAlign = "right";
    for (const { label, y, flagged } of rows.sort((a, b) => Number(b.flagged) - Number(a.flagged))) {
      pen.fillStyle = flagged ? alert : quiet;
      if (flagged) pen.fillRect(left - 4, y - rowHeight / 2, 3, rowHeight);
      if (taken.some((other) => Math.abs(other - y) < labelHeight + 2)) continue;
      pen.fillText(fitted(pen, label, left - indent - 10), left - 7, y + 1);
      taken.push(y);
    }
  }
}
