// Plots the points of trends.h against the time of day.
"use strict";

// By series: a title, a note, a factor, and values that the axis includes, so that noise looks small.
const TRENDS = {
  tracks: ["Tracks in a frame", "", 1, [0]],
  off: ["Frames whose calibration is off", "% of those that could tell", 100, [0, 100]],
  dca_width: ["Tracks' distance from the beam line", "cm", 1, [0]],
  dca_pull: ["That distance over its error", "about 1 with a right calibration", 1, [0, 2]],
  drift_error: ["Drift velocity that the tracks show", "% from the one in force", 100, [-0.5, 0.5]],
  rms_y_mm: ["RMS of the residuals along the row", "mm", 1, [0]],
  rms_z_mm: ["RMS of the residuals along the drift", "mm", 1, [0]],
  distortion_scale: ["Scale of the distortion map", "as followed, or as configured", 1, [0.9, 1.1]],
  drift_velocity: ["Drift velocity", "cm/µs, as followed, or as configured", 1, []],
  gain: ["Gain", "as followed, or as configured", 1, [0]],
};
const LEAST_SPAN_SECONDS = 60;

function pointsOf({ points, series, sectorFigures, sectors }) {
  const values = decodeColumn(points, Float32Array);
  const size = 1 + series.length + sectorFigures.length * sectors;
  return Array.from({ length: values.length / size }, (_, i) => ({
    age: values[i * size],
    series: values.subarray(i * size + 1),
    sectors: values.subarray(i * size + 1 + series.length),
  }));
}

// Gives an age its place, with ticks at round times of day.
function timeScale(span) {
  const now = Date.now() / 1000;
  const step = [15, 30, 60, 120, 300, 600, 1800].find((seconds) => span / seconds <= 5) ?? 3600 * Math.ceil(span / 18000);
  const ticks = [];
  for (let time = Math.ceil((now - span) / step) * step; time <= now; time += step) {
    const text = new Date(1000 * time).toTimeString().slice(0, step < 60 ? 8 : 5);
    ticks.push([1 - (now - time) / span, text]);
  }
  return { place: (age) => 1 - age / span, ticks, span };
}

function plotSeries(section, name, points, time, step) {
  const [title, note, factor, included] = TRENDS[name];
  const known = points.filter(({ value }) => Number.isFinite(value));
  if (known.length === 0) return;
  const y = scaleAround([...included, ...known.map(({ value }) => factor * value)], name === "off");
  const svg = addPlot(section, { title, note, xLabel: "time", yLabel: "" }, time.ticks, y.ticks);
  svg.parentNode.id = `trend-${name}`;
  // A pause in the data breaks the line.
  const moves = known.map(({ age, value }, i) =>
    `${i > 0 && known[i - 1].age - age < 3 * step ? "L" : "M"}${across(time.place(age))} ${up(y.place(factor * value))}h0`);
  draw(svg, "path", { class: "line", style: "stroke-width: 2.5; stroke-linecap: round; stroke-linejoin: round", d: moves.join("") });
}

function plotSectors(section, figure, points, time, { step, sectors }) {
  const card = Object.assign(add(section, "figure"), { id: `trend-sector-${figure.key}` });
  add(card, "figcaption", `${figure.title}, by sector`);
  add(card, "p", figure.unit);
  const pen = addCanvas(card, BOX.width, BOX.height + 12);
  const scale = fittedScale(figure, points.flatMap(({ values }) => [...values]));
  const height = (BOX.bottom - BOX.top) / sectors;
  points.forEach(({ age, values }, i) => {
    const earlier = points[i - 1]?.age - age < 3 * step ? points[i - 1].age : age + step;
    const [left, right] = [earlier, age].map((edge) => Math.round(across(Math.max(time.place(edge), 0))));
    values.forEach((value, sector) => {
      pen.fillStyle = `rgb(${colourAt(scale, value)})`;
      pen.fillRect(left, up((sector + 1) / sectors), Math.max(right - left, 1), height + 0.3);
    });
  });
  for (const [place, sector] of linearScale(-0.5, sectors - 0.5, 1).ticks) write(pen, `sector ${sector}`, BOX.left - 5, up(place), "right");
  for (const [place, text] of time.ticks) write(pen, text, across(place), BOX.bottom + 12);
  drawColourBar(pen, scale, BOX.left, BOX.bottom + 26, 280);
}

function showTrends(section, trends) {
  const longest = trends.step * trends.capacity;
  const all = pointsOf(trends);
  // What lies long before the latest data would squeeze that into a corner.
  const points = all.filter(({ age }) => age - all.at(-1).age <= longest);
  const fresh = document.createElement("div");
  const time = timeScale(Math.max((points[0]?.age ?? 0) + trends.step, LEAST_SPAN_SECONDS));
  trends.sectorFigures.forEach((key, index) => {
    const mapped = points
      .map(({ age, sectors }) => ({ age, values: sectors.subarray(index * trends.sectors, (index + 1) * trends.sectors) }))
      .filter(({ values }) => values.some(Number.isFinite));
    if (mapped.length) plotSectors(fresh, MAP_FIGURES.find((figure) => figure.key === key), mapped, time, trends);
  });
  trends.series.forEach((name, index) =>
    plotSeries(fresh, name, points.map(({ age, series }) => ({ age, value: series[index] })), time, trends.step));
  section.replaceChildren(...fresh.children);
}
