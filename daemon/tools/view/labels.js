// What is written over the picture: the flat views' scales, the collisions and the decays.
"use strict";

function ticksBetween(from, to) {
  const power = 10 ** Math.floor(Math.log10((to - from) / 10));
  const step = power * [1, 2, 5, 10].find((factor) => (to - from) / (factor * power) <= 10.001);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(8)));
}

function drawScales(pen, project, { clientWidth: width, clientHeight: height }, view) {
  const [origin, unit] = [project([0, 0, 0]), project([1, 1, 0])];
  const valueAt = (pixel, k) => (pixel - origin[k]) / (unit[k] - origin[k]);
  const names = view === "xy" ? ["x (cm)", "y (cm)"] : ["time bin", "radius (cm), negative on side C"];
  pen.textAlign = "center";
  for (const value of ticksBetween(valueAt(50, 0), valueAt(width - 90, 0))) {
    const [x] = project([value, 0, 0]);
    pen.fillRect(x, height - 6, 1, 6);
    pen.fillText(value, x, height - 14);
  }
  pen.fillText(names[0], width - 36, height - 14);
  pen.textAlign = "left";
  for (const value of ticksBetween(valueAt(height - 30, 1), valueAt(30, 1))) {
    const [, y] = project([0, value, 0]);
    pen.fillRect(0, y, 6, 1);
    pen.fillText(value, 9, y);
  }
  pen.fillText(names[1], 9, 12);
}

function drawLabels(canvas, model, camera, choice) {
  const pen = canvas.getContext("2d");
  const project = camera.projector(canvas.clientWidth, canvas.clientHeight);
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#93a0b8" });
  if (camera.view !== "3d") drawScales(pen, project, canvas, camera.view);
  Object.assign(pen, { textAlign: "center", fillStyle: "#ffd866" });
  model.collisions.forEach(({ time, x, y, z }, i) => {
    if (choice.collision >= 0 && choice.collision !== i) return;
    const pixel = project(camera.view === "time" ? [time, model.sides === 2 ? 0 : model.radii[0], 0] : [x, y, z]);
    pen.beginPath();
    pen.arc(...pixel, 3.5, 0, 2 * Math.PI);
    pen.fill();
    if (camera.view === "time") pen.fillText(i, pixel[0], pixel[1] + (i % 2 ? 13 : -12));
  });
}

// A ring at each vertex: orange for a kink, and green for a V0. The time view has no place for them.
function drawDecays(canvas, camera, decays) {
  if (camera.view === "time") return;
  const pen = canvas.getContext("2d");
  const project = camera.projector(canvas.clientWidth, canvas.clientHeight);
  for (const { kind, x, y, z } of decays) {
    Object.assign(pen, { strokeStyle: kind === "kink" ? "#ff9f43" : "#5cff9d", lineWidth: 2 }).beginPath();
    pen.arc(...project([x, y, z]), 5, 0, 2 * Math.PI);
    pen.stroke();
  }
}
