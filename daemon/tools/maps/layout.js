// Which cell of the pad plane each pixel of a map shows, and how values become colours.
"use strict";

const SHARPNESS = 2; // pixels of a canvas for each of the page
const NOTHING = -1;
const PALETTES = {
  rising: [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]],
  centred: [[20, 70, 160], [120, 175, 220], [240, 238, 230], [240, 150, 110], [175, 20, 40]],
};
const NO_DATA = [150, 150, 150];

// A colour scale has a palette, and the values `from` and `to` at its ends.
function colourAt({ palette, from, to }, value) {
  if (!Number.isFinite(value)) return NO_DATA;
  const stops = PALETTES[palette];
  const place = Math.min(Math.max((value - from) / (to - from), 0), 1) * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return stops[low].map((part, i) => Math.round(part + (place - low) * (stops[low + 1][i] - part)));
}

function pixelAt(scale, value) {
  const [red, green, blue] = colourAt(scale, value);
  return (255 << 24) | (blue << 16) | (green << 8) | red;
}

function addCanvas(parent, width, height) {
  const canvas = Object.assign(add(parent, "canvas"), { width: SHARPNESS * width, height: SHARPNESS * height });
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(SHARPNESS, SHARPNESS);
  return pen;
}

function write(pen, text, x, y, textAlign = "center") {
  Object.assign(pen, { fillStyle: "#4a5468", font: "10px system-ui, sans-serif", textAlign, textBaseline: "middle" });
  pen.fillText(text, x, y);
}

function drawColourBar(pen, scale, left, top, width) {
  for (let i = 0; i < width; i++) {
    pen.fillStyle = `rgb(${colourAt(scale, scale.from + (i / width) * (scale.to - scale.from))})`;
    pen.fillRect(left + i, top, 1, 8);
  }
  for (const [place, value] of linearScale(scale.from, scale.to).ticks) write(pen, value, left + place * width, top + 16);
  pen.fillStyle = `rgb(${NO_DATA})`;
  pen.fillRect(left + width + 34, top, 16, 8);
  write(pen, "no data", left + width + 42, top + 16);
}

// `locate` gives the cell at a place in the page's pixels, or NOTHING.
class Raster {
  constructor(width, height, locate) {
    Object.assign(this, { width: SHARPNESS * width, height: SHARPNESS * height });
    this.cells = new Int32Array(this.width * this.height);
    for (let i = 0; i < this.cells.length; i++) {
      this.cells[i] = locate(((i % this.width) + 0.5) / SHARPNESS, (Math.floor(i / this.width) + 0.5) / SHARPNESS);
    }
  }

  cellAt(x, y) {
    return this.cells[Math.floor(SHARPNESS * y) * this.width + Math.floor(SHARPNESS * x)] ?? NOTHING;
  }

  paint(pen, left, top, scale, values) {
    const colours = Int32Array.from(values, (value) => pixelAt(scale, value));
    const pixels = this.cells.map((cell) => (cell === NOTHING ? 0 : colours[cell]));
    pen.putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), this.width), SHARPNESS * left, SHARPNESS * top);
  }
}

class PadPlane {
  constructor(data) {
    const values = decodeColumn(data.rows, Float32Array);
    this.rows = [];
    this.pads = 0; // in a sector
    for (let i = 0; i < values.length; i += 4) {
      const [x, pitch, width, pads] = values.subarray(i);
      this.rows.push({ x, pitch, width, pads, first: this.pads, half: (pads * width) / 2 });
      this.pads += pads;
    }
    Object.assign(this, { sides: data.sides, sectorsPerSide: data.sectorsPerSide, firstSectorAngle: data.firstSectorAngle, arcs: data.arcs });
    this.inner = this.rows[0].x - this.rows[0].pitch / 2;
    this.outer = this.rows.at(-1).x + this.rows.at(-1).pitch / 2;
    this.half = Math.max(...this.rows.map((row) => row.half));
  }

  alpha(sector) {
    return 2 * Math.PI * (this.firstSectorAngle / 360 + sector / this.sectorsPerSide);
  }

  // The row at a distance x from the axis and y along the rows, or NOTHING.
  rowAt(x, y) {
    let [low, high] = [0, this.rows.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (x > (this.rows[middle].x + this.rows[middle + 1].x) / 2) low = middle + 1;
      else high = middle;
    }
    const row = this.rows[low];
    return Math.abs(x - row.x) <= 0.51 * row.pitch && Math.abs(y) < row.half ? low : NOTHING;
  }

  // One side from +z, as cells by sector and row, and the places of the sectors' numbers.
  endPlate(size, margin) {
    const sectors = Array.from({ length: this.sectorsPerSide }, (_, sector) => [Math.cos(this.alpha(sector)), Math.sin(this.alpha(sector))]);
    const outline = [this.rows[0], this.rows.at(-1)].flatMap(({ x, half }) =>
      [-half, 0, half].map((y) => (this.arcs ? [x * Math.cos(y / x), x * Math.sin(y / x)] : [x, y])));
    const corners = sectors.flatMap(([cos, sin]) => outline.map(([x, y]) => [x * cos - y * sin, x * sin + y * cos]));
    const ranges = [0, 1].map((axis) => [Math.min, Math.max].map((pick) => pick(...corners.map((corner) => corner[axis]))));
    const [midX, midY] = ranges.map(([least, greatest]) => (least + greatest) / 2);
    const cm = Math.max(...ranges.map(([least, greatest]) => greatest - least)) / (size - 2 * margin);
    const raster = new Raster(size, size, (right, down) => {
      const [x, y] = [midX + (right - size / 2) * cm, midY - (down - size / 2) * cm];
      const turns = (Math.atan2(y, x) - this.alpha(0)) / (2 * Math.PI) + 2;
      const sector = Math.round(turns * sectors.length) % sectors.length;
      const [cos, sin] = sectors[sector];
      const [outward, along, radius] = [x * cos + y * sin, y * cos - x * sin, Math.hypot(x, y)];
      const row = this.arcs ? this.rowAt(radius, radius * Math.atan2(along, outward)) : this.rowAt(outward, along);
      return row === NOTHING ? NOTHING : sector * this.rows.length + row;
    });
    const radius = this.outer + 0.5 * margin * cm;
    const labels = sectors.map(([cos, sin]) => [size / 2 + (radius * cos - midX) / cm, size / 2 - (radius * sin - midY) / cm]);
    return { raster, labels };
  }

  // One sector's pads, with row 0 at the bottom and pad 0 on the left. Arcs are drawn straight.
  sector(width, height) {
    return new Raster(width, height, (right, down) => {
      const y = (2 * right / width - 1) * this.half;
      const index = this.rowAt(this.outer - (down / height) * (this.outer - this.inner), y);
      const row = this.rows[index];
      return row ? row.first + Math.floor((y + row.half) / row.width) : NOTHING;
    });
  }

  // Ranges of rows that are shown as one: up to so many, and all of one chamber.
  bands(size) {
    const bands = [];
    for (let first = 0, end = 0; first < this.rows.length; first = end) {
      while (this.rows[end]?.pitch === this.rows[first].pitch) end++;
      const count = Math.ceil((end - first) / size);
      const edge = (band) => first + Math.ceil((band * (end - first)) / count);
      for (let band = 0; band < count; band++) bands.push([edge(band), edge(band + 1)]);
    }
    return bands;
  }
}
