// Draws the report that `tpcd qa --json` prints, as tables and SVG plots.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const LISTED_UNMATCHED = 200;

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

function histogramScale({ from, to, log }) {
  if (!log) return linearScale(from, to);
  const place = (value) => Math.log(value / from) / Math.log(to / from);
  const ticks = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]
    .filter((value) => value >= from && value <= to)
    .map((value) => [place(value), value]);
  return { place, ticks };
}

// The bins have unequal widths, and each gets the same room.
function plotBinned(section, name, axis) {
  const { meaning, percent } = report.kinds[name];
  const count = axis.edges.length - 1;
  const points = axis.figures[name].map((value, i) => ({
    from: i / count,
    to: (i + 1) / count,
    value,
    interval: axis.intervals[name][i],
    hint: `${format(value)} from ${axis.samples[name][i]} values`,
  }));
  const ticks = axis.edges.map((edge, i) => [i / count, edge]);
  plotPoints(section, { title: name, note: meaning, xLabel: axis.label, yLabel: percent ? "%" : "", ticks, percent }, points);
}

function plotHistogram(section, name, { x, y, counts, outside }) {
  const most = Math.max(...counts, 1);
  const vertical = y ? histogramScale(y) : linearScale(0, 1.05 * (most + Math.sqrt(most)), 1);
  const note = outside ? `${outside} outside the plot` : "";
  const svg = addPlot(section, { title: name, note, xLabel: x.label, yLabel: y?.label ?? "entries" }, histogramScale(x).ticks, vertical.ticks);
  if (!y) {
    const height = (count) => up(vertical.place(count));
    const steps = counts.map((count, i) => `V${height(count)}H${across((i + 1) / x.bins)}`);
    const bars = counts.map((count, i) => `M${across((i + 0.5) / x.bins)} ${height(count - Math.sqrt(count))}V${height(count + Math.sqrt(count))}`);
    draw(svg, "path", { class: "line", d: `M${BOX.left} ${BOX.bottom}${steps.join("")}` });
    draw(svg, "path", { class: "error", d: bars.join("") });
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

if (report.maps) {
  add(document.body, "h2", "By sector, row and pad");
  new Maps(add(document.body, "div"), async (sector) => report.pads[sector]).show(report.maps);
}

for (const other of [false, true]) {
  const tracks = report.unmatched.filter((track) => track.other === other && !track.piece);
  if (tracks.length === 0) continue;
  const keys = ["run", "frame", "track", "clusters", "pt", "eta", "phi"];
  add(document.body, "h2", `The first tracks that are only in the ${other ? "second" : "first"} file`);
  addTable(keys, tracks.slice(0, LISTED_UNMATCHED).map((track) => keys.map((key) => track[key])));
}
