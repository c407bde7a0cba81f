// Elements, colours and the parts that all charts share.
import { quantity } from "./format.js";

export const font = "11px system-ui, sans-serif";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * Makes an element. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {string} description
 */
export function newCanvas(className, description) {
  const canvas = Object.assign(element("canvas", className), { role: "img", ariaLabel: description });
  // A screen reader passes keys on only to an application.
  return className === "timed" ? Object.assign(canvas, { role: "application", tabIndex: 0 }) : canvas;
}

/** @param {Element} part of the page */
export function firstChart(part) {
  return part.querySelector(".timed:not(#axis, [hidden] *)");
}

/**
 * Scrolls to a part of the page, and on a low screen further, until its chart is in view.
 * @param {Element} part
 * @param {Element | null} chart
 */
export function reveal(part, chart = firstChart(part)) {
  part.scrollIntoView();
  chart?.scrollIntoView({ block: "nearest" });
}

/**
 * Returns a custom property of the style sheet, which follows the theme and the window's width.
 * @param {string} name
 */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {number} index */
export function lineColor(index) {
  const colors = themed("lines").split(" ");
  return colors[index % colors.length];
}

/**
 * Sizes and clears a canvas, and returns a pen that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
export function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = font;
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  return pen;
}

/**
 * Shortens a text to a width.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} width
 */
export function fitted(pen, text, width) {
  if (pen.measureText(text).width <= width) return text;
  // Names tend to differ at the end, so the middle goes.
  const letters = [...text];
  for (let kept = Math.min(letters.length >> 1, Math.floor(width / 8)); kept > 0; kept--) {
    const short = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
    if (pen.measureText(short).width <= width) return short;
  }
  return "";
}

/** @typedef {{left: number, width: number, top: number, height: number}} Box */

/**
 * Draws a scale from 0 up, and returns the function that places a value on it.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {number} most
 * @param {string} unit
 */
export function drawScale(pen, box, most, unit) {
  const yOf = (/** @type {number} */ value) => box.top + box.height * (1 - value / most);
  pen.textAlign = "right";
  for (const value of box.height > 60 ? [0, most / 2, most] : [0, most]) {
    pen.fillStyle = themed("rule");
    pen.fillRect(box.left, Math.round(yOf(value)), box.width, 1);
    pen.fillStyle = themed("quiet");
    pen.fillText(quantity(value, unit), box.left - 6, yOf(value), box.left - 8);
  }
  return yOf;
}

/**
 * Returns an entry of a legend.
 * @param {string} color
 * @param {...(Node | string)} label
 */
export function legendEntry(color, ...label) {
  const swatch = element("i", "");
  swatch.style.background = color;
  return element("span", "", swatch, element("span", "", ...label));
}

/**
 * Returns diagonal stripes, to fill with.
 * @param {CanvasRenderingContext2D} pen
 */
export function stripes(pen) {
  const tile = new OffscreenCanvas(5, 5);
  const ink = tile.getContext("2d");
  if (!ink) return "";
  ink.fillStyle = themed("flaw");
  for (let i = 0; i < 5; i++) ink.fillRect(i, 4 - i, 1, 1);
  return pen.createPattern(tile, "repeat") ?? "";
}
