// Draws the sections of report.h as notes, a table and plots.
"use strict";

const sections = JSON.parse(document.getElementById("data").textContent);
const BOX = { width: 400, height: 230, left: 50, right: 330, top: 8, bottom: 194 };
const INK = { text: "#4a5468", grid: "#e3e6ec", before: "#c9552b", after: "#1f6fd0" };
const PIXELS = 2; // of the canvas, for each of the page

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

const across = (share) => BOX.left + share * (BOX.right - BOX.left);
const up = (share) => BOX.bottom - share * (BOX.bottom - BOX.top);
const shareOf = ({ from, to }, value) => (value - from) / (to - from);

function ticks({ from, to }) {
  const power = 10 ** Math.floor(Math.log10((to - from) / 6));
  const step = power * [1, 2, 5, 10].find((factor) => (to - from) / (factor * power) <= 6.001);
  const found = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) found.push(Number((i * step).toPrecision(6)));
  return found;
}

function rangeOf(values) {
  const known = values.filter((value) => value !== null);
  const from = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  const to = known.reduce((a, b) => Math.max(a, b), from);
  const margin = 0.02 * (to - from) || 1;
  return { from: from - margin, to: to + margin };
}

function label(pen, text, x, y, align, ink = INK.text) {
  Object.assign(pen, { fillStyle: ink, textAlign: align });
  pen.fillText(text, x, y);
}

function drawAxes(pen, x, y) {
  pen.fillStyle = INK.grid;
  for (const value of ticks(x)) pen.fillRect(across(shareOf(x, value)), BOX.top, 1, BOX.bottom - BOX.top);
  for (const value of ticks(y)) pen.fillRect(BOX.left, up(shareOf(y, value)), BOX.right - BOX.left, 1);
  for (const value of ticks(x)) label(pen, value, across(shareOf(x, value)), BOX.bottom + 13, "center");
  for (const value of ticks(y)) label(pen, value, BOX.left - 4, up(shareOf(y, value)) + 3, "right");
  label(pen, x.label, across(0.5), BOX.bottom + 28, "center");
  pen.save();
  pen.rotate(-Math.PI / 2);
  label(pen, y.label ?? "", -up(0.5), 10, "center");
  pen.restore();
}

function drawMap(pen, { x, y, values }) {
  const range = rangeOf(values);
  const colour = (share) => `hsl(${250 - 200 * share} 75% ${25 + 40 * share}%)`;
  const [width, height] = [across(1 / x.bins) - BOX.left, BOX.bottom - up(1 / y.bins)];
  drawAxes(pen, x, y);
  values.forEach((value, i) => {
    if (value === null) return;
    pen.fillStyle = colour(shareOf(range, value));
    const [left, top] = [across((i % x.bins) / x.bins), up((Math.floor(i / x.bins) + 1) / y.bins)];
    pen.fillRect(left, top, width + 0.5, height + 0.5);
  });
  for (let row = BOX.top; row < BOX.bottom; row++) {
    pen.fillStyle = colour((BOX.bottom - row) / (BOX.bottom - BOX.top));
    pen.fillRect(BOX.right + 8, row, 10, 1);
  }
  for (const value of ticks(range)) label(pen, value, BOX.right + 22, up(shareOf(range, value)) + 3, "left");
}

function drawCurves(pen, plot) {
  const names = ["before", "after"].filter((name) => plot[name]);
  const range = rangeOf(names.flatMap((name) => plot[name]));
  drawAxes(pen, plot.x, range);
  names.forEach((name, place) => {
    if (names.length > 1) label(pen, name, BOX.right + 8, BOX.top + 12 * (place + 1), "left", INK[name]);
    pen.fillStyle = INK[name];
    plot[name].forEach((value, i) => {
      if (value !== null) pen.fillRect(across((i + 0.5) / plot.x.bins) - 2, up(shareOf(range, value)) - 2, 4, 4);
    });
  });
}

function addPlot(parent, plot) {
  const figure = add(parent, "figure");
  add(figure, "figcaption", plot.title);
  const canvas = Object.assign(add(figure, "canvas"), { width: PIXELS * BOX.width, height: PIXELS * BOX.height });
  canvas.style.width = `${BOX.width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(PIXELS, PIXELS);
  (plot.y ? drawMap : drawCurves)(pen, plot);
}

function addFigures(parent, figures) {
  const columns = ["name", "before", "after", "error", "unit"];
  const table = add(parent, "table");
  const head = add(table, "tr");
  for (const column of columns) add(head, "th", column === "name" ? "" : column);
  for (const figure of figures) {
    const row = add(table, "tr");
    for (const column of columns) add(row, "td", figure[column] ?? "");
  }
}

add(document.body, "h1", document.title);
for (const { title, notes, lacks, figures, plots } of sections) {
  const section = add(document.body, "section");
  add(section, "h2", title);
  for (const text of lacks) add(section, "p", text).className = "lack";
  for (const text of notes) add(section, "p", text);
  if (figures.length > 0) addFigures(section, figures);
  const row = Object.assign(add(section, "div"), { className: "plots" });
  for (const plot of plots) addPlot(row, plot);
}
