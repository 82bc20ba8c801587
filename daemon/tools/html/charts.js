// SVG plots with axes and error bars.
"use strict";

const BOX = { width: 440, height: 250, left: 68, right: 416, top: 10, bottom: 212 };

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function draw(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const rounded = (value, digits = 3) => (Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : "–");

// A scale gives a value's place from 0 to 1, and its ticks as [place, value].
function linearScale(from, to, leastStep = 0) {
  const place = (value) => (value - from) / (to - from);
  const power = 10 ** Math.floor(Math.log10((to - from) / 6));
  const step = Math.max(power * [1, 2, 5, 10].find((factor) => (to - from) / (factor * power) <= 6.001), leastStep);
  const ticks = [];
  for (let i = Math.ceil(from / step); i * step <= to + step / 1000; i++) {
    ticks.push([place(i * step), Number((i * step).toPrecision(7))]);
  }
  return { place, ticks };
}

// With a margin, which crosses neither 0 nor the 100 of a percentage unless a value does.
function scaleAround(values, percent = false) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max(0.08 * (greatest - least), 0.002 * Math.abs(greatest)) || 1;
  return linearScale(
    least < 0 ? least - margin : Math.max(least - margin, 0),
    percent && greatest <= 100 ? Math.min(greatest + margin, 100) : greatest + margin,
  );
}

const across = (place) => BOX.left + place * (BOX.right - BOX.left);
const up = (place) => BOX.bottom - place * (BOX.bottom - BOX.top);

function tickText(value) {
  if (typeof value !== "number" || Math.abs(value) < 1e5) return value;
  return Math.abs(value) < 1e6 ? `${value / 1e3}k` : `${value / 1e6}M`;
}

function addPlot(section, { title, note, xLabel, yLabel }, xTicks, yTicks) {
  const figure = add(section, "figure");
  add(figure, "figcaption", title);
  add(figure, "p", note);
  const svg = draw(figure, "svg", { width: BOX.width, height: BOX.height, role: "img", "aria-label": title });
  for (const [place, value] of xTicks) {
    const x = across(place);
    draw(svg, "line", { class: "grid", x1: x, x2: x, y1: BOX.top, y2: BOX.bottom });
    const style = xTicks.length > 12 ? "font-size: 9px" : "";
    draw(svg, "text", { x, y: BOX.bottom + 17, "text-anchor": "middle", style }, tickText(value));
  }
  for (const [place, value] of yTicks) {
    const y = up(place);
    draw(svg, "line", { class: "grid", x1: BOX.left, x2: BOX.right, y1: y, y2: y });
    draw(svg, "text", { class: "y", x: BOX.left - 5, y: y + 3, "text-anchor": "end" }, tickText(value));
  }
  draw(svg, "text", { x: across(0.5), y: BOX.bottom + 33, "text-anchor": "middle" }, xLabel);
  draw(svg, "text", { x: -up(0.5), y: 13, transform: "rotate(-90)", "text-anchor": "middle" }, yLabel);
  return svg;
}

// A point spans the places `from` to `to`, and has a `value`, a `hint`, and an `interval` or none.
function plotPoints(section, plot, all) {
  const points = all.filter(({ value }) => Number.isFinite(value));
  if (points.length === 0) return;
  const values = points.map(({ value }) => value);
  const ceiling = plot.percent && Math.max(...values) <= 100 ? 100 : Infinity;
  const clipped = (value) => Math.min(Math.max(value, plot.percent ? 0 : -Infinity), ceiling);
  const y = scaleAround([...values, ...points.flatMap(({ interval }) => interval ?? []).map(clipped)], plot.percent);
  const svg = addPlot(section, plot, plot.ticks, y.ticks);
  const height = (value) => up(y.place(clipped(value)));
  for (const { from, to, value, interval, hint } of points) {
    const [cx, cy] = [across((from + to) / 2), height(value)];
    draw(svg, "line", { class: "line", x1: across(from), x2: across(to), y1: cy, y2: cy });
    if (interval) draw(svg, "line", { class: "error", x1: cx, x2: cx, y1: height(interval[0]), y2: height(interval[1]) });
    draw(draw(svg, "circle", { class: "dot", cx, cy, r: all.length > 50 ? 1.5 : 3 }), "title", {}, hint);
  }
}
