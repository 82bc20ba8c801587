// Draws the report that `tpcd qa --json` prints, as tables and SVG plots.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const BOX = { width: 330, height: 220, left: 46, right: 322, top: 8, bottom: 184 };
const LISTED_UNMATCHED = 200;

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

function format(value) {
  if (value === null || value === undefined) return "";
  return typeof value === "number" && !Number.isInteger(value) ? value.toFixed(3) : String(value);
}

function addTable(heads, rows) {
  const table = add(document.body, "table");
  const head = add(table, "tr");
  for (const text of heads) add(head, "th", text);
  for (const row of rows) {
    const line = add(table, "tr");
    for (const value of row) add(line, "td", format(value));
  }
  return table;
}

// A scale gives a value's place from 0 to 1, and its ticks as [place, text].
function linearScale(from, to) {
  const place = (value) => (value - from) / (to - from);
  const power = 10 ** Math.floor(Math.log10((to - from) / 6));
  const step = power * [1, 2, 5, 10].find((factor) => (to - from) / (factor * power) <= 6.001);
  const ticks = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) {
    ticks.push([place(i * step), Number((i * step).toPrecision(6))]);
  }
  return { place, ticks };
}

function histogramScale({ from, to, log }) {
  if (!log) return linearScale(from, to);
  const place = (value) => Math.log(value / from) / Math.log(to / from);
  const ticks = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]
    .filter((value) => value >= from && value <= to)
    .map((value) => [place(value), value]);
  return { place, ticks };
}

const across = (place) => BOX.left + place * (BOX.right - BOX.left);
const up = (place) => BOX.bottom - place * (BOX.bottom - BOX.top);

function addPlot(section, title, label, xTicks, yTicks) {
  const figure = add(section, "figure");
  add(figure, "figcaption", title);
  const svg = draw(figure, "svg", { width: BOX.width, height: BOX.height, role: "img" });
  for (const [place, text] of xTicks) {
    const x = across(place);
    draw(svg, "line", { class: "grid", x1: x, x2: x, y1: BOX.top, y2: BOX.bottom });
    draw(svg, "text", { x, y: BOX.bottom + 13, "text-anchor": "middle" }, text);
  }
  for (const [place, text] of yTicks) {
    const y = up(place);
    draw(svg, "line", { class: "grid", x1: BOX.left, x2: BOX.right, y1: y, y2: y });
    draw(svg, "text", { x: BOX.left - 4, y: y + 3, "text-anchor": "end" }, text);
  }
  draw(svg, "text", { x: across(0.5), y: BOX.bottom + 28, "text-anchor": "middle" }, label);
  return svg;
}

// The bins have unequal widths, and each gets the same room.
function plotBinned(section, name, axis) {
  const values = axis.figures[name];
  const known = values.filter((value) => value !== null);
  if (known.length === 0) return;
  const least = Math.min(...known);
  const greatest = Math.max(...known);
  const margin = 0.1 * (greatest - least) || 1;
  const y = linearScale(least < 0 ? least - margin : Math.max(least - margin, 0), greatest + margin);
  const ticks = axis.edges.map((edge, i) => [i / values.length, i % 2 ? "" : edge]);
  const svg = addPlot(section, name, axis.label, ticks, y.ticks);
  values.forEach((value, i) => {
    if (value === null) return;
    const [x1, cx, x2] = [0, 0.5, 1].map((part) => across((i + part) / values.length));
    const cy = up(y.place(value));
    draw(svg, "line", { class: "line", x1, x2, y1: cy, y2: cy });
    const hint = `${format(value)} from ${axis.samples[name][i]} values`;
    draw(draw(svg, "circle", { class: "dot", cx, cy, r: 3 }), "title", {}, hint);
  });
}

function plotHistogram(section, name, { x, y, counts, outside }) {
  const most = Math.max(...counts, 1);
  const vertical = y ? histogramScale(y) : linearScale(0, 1.05 * most);
  const label = outside ? `${x.label}; ${outside} outside the plot` : x.label;
  const svg = addPlot(section, name, label, histogramScale(x).ticks, vertical.ticks);
  if (!y) {
    const steps = counts.map((count, i) => `V${up(vertical.place(count))}H${across((i + 1) / x.bins)}`);
    draw(svg, "path", { class: "line", d: `M${BOX.left} ${BOX.bottom}${steps.join("")}` });
    return;
  }
  const width = across(1 / x.bins) - BOX.left;
  const height = BOX.bottom - up(1 / y.bins);
  counts.forEach((count, i) => {
    if (count === 0) return;
    const share = Math.log(count + 1) / Math.log(most + 1);
    const fill = `hsl(${230 - 220 * share} 85% 50%)`;
    const corner = { x: across((i % x.bins) / x.bins), y: up((Math.floor(i / x.bins) + 1) / y.bins) };
    draw(svg, "rect", { ...corner, width, height, fill, "shape-rendering": "crispEdges" });
  });
}

function addSection(title) {
  add(document.body, "h2", title);
  return add(document.body, "section");
}

add(document.body, "h1", document.title);
addTable(
  ["figure", "value", "sample", "meaning"],
  Object.entries(report.figures).map(([name, value]) => [name, value, report.samples[name], report.meanings[name]]),
).className = "figures";

const distributions = addSection("Distributions");
for (const [name, histogram] of Object.entries(report.histograms)) plotHistogram(distributions, name, histogram);

for (const axis of Object.values(report.by)) {
  const names = Object.keys(axis.figures);
  if (names.length === 0) continue;
  const section = addSection(`By ${axis.label}`);
  for (const name of names) plotBinned(section, name, axis);
}

for (const other of [false, true]) {
  const tracks = report.unmatched.filter((track) => track.other === other && !track.piece);
  if (tracks.length === 0) continue;
  const keys = ["run", "frame", "track", "clusters", "pt", "eta", "phi"];
  add(document.body, "h2", `The first tracks that are only in the ${other ? "second" : "first"} file`);
  addTable(keys, tracks.slice(0, LISTED_UNMATCHED).map((track) => keys.map((key) => track[key])));
}
