// Where a vertex lies on the screen. The shader and the picking share the matrix made here.
"use strict";

class Camera {
  constructor(model) {
    this.model = model;
    this.view = "3d";
    this.times = model.times;
    this.reset();
  }

  reset() {
    Object.assign(this, { yaw: 0.95, pitch: 0.3, zoom: 1, pan: [0, 0] });
  }

  // The time view draws the time bin against the radius, which is negative on side C.
  place(vertices, at) {
    const [x, y] = [vertices[at], vertices[at + 1]];
    if (this.view !== "time") return [x, y, vertices[at + 2]];
    return [vertices[at + 3], Math.hypot(x, y) * (vertices[at + 4] < this.model.sectorsPerSide ? 1 : -1), 0];
  }

  // The rows that give clip space's x, y and w from a place.
  rows(aspect) {
    const { box, radii, sides } = this.model;
    const margin = 0.88;
    const bounds = this.view === "time" ? [this.times, [sides === 2 ? -radii[1] : radii[0], radii[1]], [0, 0]] : box;
    const centre = bounds.map(([least, greatest]) => (least + greatest) / 2);
    const half = bounds.map(([least, greatest]) => Math.max((greatest - least) / 2, 0.5));
    let [right, up, away] = [[1, 0, 0], [0, 1, 0], [0, 0, 0]];
    let scale = [margin / half[0], margin / half[1]];
    if (this.view === "xy") {
      const even = Math.min(scale[0] * aspect, scale[1]);
      scale = [even / aspect, even];
    } else if (this.view === "3d") {
      const radius = Math.hypot(...half);
      const [cy, sy, cp, sp] = [Math.cos(this.yaw), Math.sin(this.yaw), Math.cos(this.pitch), Math.sin(this.pitch)];
      right = [cy, 0, -sy];
      up = [-sp * sy, cp, -sp * cy];
      away = [-cp * sy, -sp, -cp * cy].map((value) => value / (4 * radius));
      const even = (1.1 * Math.min(aspect, 1)) / radius;
      scale = [even / aspect, even];
    }
    const centred = (axis) => [...axis, -axis.reduce((sum, value, i) => sum + value * centre[i], 0)];
    const w = centred(away);
    w[3] += 1;
    const [x, y] = [right, up].map((axis, k) =>
      centred(axis).map((value, i) => value * scale[k] * this.zoom + this.pan[k] * w[i]));
    return [x, y, w];
  }

  // Gives a function from a place to pixels from the top left corner.
  projector(width, height) {
    const [x, y, w] = this.rows(width / height);
    const times = (row, p) => row[0] * p[0] + row[1] * p[1] + row[2] * p[2] + row[3];
    return (p) => {
      const depth = times(w, p);
      return [((1 + times(x, p) / depth) * width) / 2, ((1 - times(y, p) / depth) * height) / 2];
    };
  }

  // `about` is in clip space, and stays where it is.
  magnify(factor, about) {
    this.zoom *= factor;
    this.pan = this.pan.map((value, k) => about[k] + (value - about[k]) * factor);
  }
}
