// Shows a summary of summary.h: each figure over the end plates, and one sector's pads in detail.
"use strict";

// A band of rows is averaged as its rows' hits were: each pair leads to the averaged quantity and back.
const MEANS = { plain: [Number, Number], geometric: [Math.log, Math.exp], quadratic: [(value) => value ** 2, Math.sqrt] };

// In the order of TPCD_MAP_FIGURES. `ofPad` reads a tpcd_pad_figures; a scale with no `to` fits the data.
const clustersOf = (pad) => 2 ** (pad.occupancy / 8) - 1;
const MAP_FIGURES = [
  { key: "cluster_occupancy", title: "Occupancy", unit: "% of the pads' time bins with a cluster", palette: "rising", from: 0,
    ofPad: (pad, padBins) => (100 * clustersOf(pad)) / padBins },
  { key: "gain", title: "Gain", unit: "against chambers of the same kind", palette: "centred", from: 0.6, to: 1.4, mean: "geometric",
    ofPad: (pad) => (pad.hits ? Math.exp(pad.mean[0] / 64) : NaN) },
  { key: "residual_y_mm", title: "Mean residual along the row", unit: "mm", palette: "centred", from: -1, to: 1,
    ofPad: (pad) => (pad.hits ? pad.mean[1] / 20 : NaN) },
  { key: "residual_z_mm", title: "Mean residual along the drift", unit: "mm", palette: "centred", from: -1, to: 1,
    ofPad: (pad) => (pad.hits ? pad.mean[2] / 20 : NaN) },
  { key: "rms_y_mm", title: "RMS of the residuals along the row", unit: "mm", palette: "rising", from: 0, to: 4, mean: "quadratic" },
  { key: "rms_z_mm", title: "RMS of the residuals along the drift", unit: "mm", palette: "rising", from: 0, to: 4, mean: "quadratic" },
];
const CELL = { values: 2 * MAP_FIGURES.length + 2, hits: 2 * MAP_FIGURES.length + 1 };
const PAD_BYTES = 5;
const PLATE = { size: 220, margin: 16 };
const SECTOR = { width: 400, height: 440, left: 30 };
const HITS_IN_A_BAND = 400; // fewer would show their noise, and hide a chamber that is off

function fittedScale(figure, values) {
  if (figure.to !== undefined) return figure;
  const sorted = Float32Array.from(values).filter((value) => value > 0).sort();
  return { ...figure, to: sorted[Math.floor(0.99 * sorted.length)] ?? 1 };
}

class Maps {
  // `padsOf` promises a sector's column of pads.
  constructor(parent, padsOf) {
    Object.assign(this, { padsOf, figure: 0, sector: 0 });
    this.note = add(parent, "p");
    this.cards = add(parent, "section");
    this.details = Object.assign(add(parent, "section"), { className: "details" });
  }

  build(data) {
    this.plane = new PadPlane(data);
    this.plate = this.plane.endPlate(PLATE.size, PLATE.margin);
    this.padRaster = this.plane.sector(SECTOR.width, SECTOR.height);
    this.maps = MAP_FIGURES.map((figure, index) => this.addCard(figure, index));
    const card = Object.assign(add(this.details, "figure"), { id: "pads" });
    this.pads = { caption: add(card, "figcaption"), readout: add(card, "p"), pen: addCanvas(card, BOX.width, SECTOR.height + 40) };
    card.lastChild.addEventListener("pointermove", (event) => this.readPad(event.offsetX - SECTOR.left, event.offsetY));
    this.profiles = add(this.details, "div");
    this.oddPads = Object.assign(add(this.details, "figure"), { id: "odd-pads" });
  }

  addCard(figure, index) {
    const card = Object.assign(add(this.cards, "figure"), { className: "map", id: `map-${figure.key}` });
    add(card, "figcaption", figure.title);
    const map = { card, readout: add(card, "p", figure.unit), pen: addCanvas(card, BOX.width, PLATE.size + 34) };
    const rows = this.plane.rows.length;
    const cellUnder = ({ offsetX, offsetY }) => {
      const side = Math.floor(offsetX / PLATE.size);
      const cell = side < this.plane.sides ? this.plate.raster.cellAt(offsetX % PLATE.size, offsetY) : NOTHING;
      return cell === NOTHING ? NOTHING : cell + side * this.plane.sectorsPerSide * rows;
    };
    card.lastChild.addEventListener("pointermove", (event) => {
      const cell = cellUnder(event);
      map.readout.textContent = cell === NOTHING ? figure.unit : `sector ${Math.floor(cell / rows)}, row ${cell % rows}: ${rounded(map.values[cell])}`;
    });
    card.lastChild.addEventListener("pointerleave", () => (map.readout.textContent = figure.unit));
    card.lastChild.addEventListener("click", (event) => {
      const cell = cellUnder(event);
      Object.assign(this, { figure: index, sector: cell === NOTHING ? this.sector : Math.floor(cell / rows) });
      this.showDetails();
    });
    return map;
  }

  // By sector and row, as means over bands of rows.
  valuesOf(index, bands) {
    const { cells, plane } = this;
    const [forth, back] = MEANS[MAP_FIGURES[index].mean ?? "plain"];
    const values = new Float32Array(cells.length / CELL.values);
    for (let start = 0; start < values.length; start += plane.rows.length) {
      for (const [first, end] of bands) {
        let [sum, weights] = [0, 0];
        for (let cell = start + first; cell < start + end; cell++) {
          const weight = index === 0 ? 1 : cells[cell * CELL.values + CELL.hits];
          if (weight > 0) [sum, weights] = [sum + weight * forth(cells[cell * CELL.values + index]), weights + weight];
        }
        values.fill(back(sum / weights), start + first, start + end);
      }
    }
    return values;
  }

  async show(data) {
    if (!this.plane) this.build(data);
    Object.assign(this, { data, cells: decodeColumn(data.cells, Float32Array) });
    const { plane, plate } = this;
    const hits = this.cells.filter((value, i) => i % CELL.values === CELL.hits && value > 0).sort();
    const bandRows = Math.min(Math.ceil(HITS_IN_A_BAND / (hits[hits.length >> 1] ?? HITS_IN_A_BAND)), plane.rows.length);
    this.note.textContent = "Click a sector for its pads. Both sides are seen from +z." +
      (bandRows > 1 ? ` Gain and residuals are means over up to ${bandRows} rows, to quiet their noise.` : "");
    this.maps.forEach((map, index) => {
      const values = (map.values = this.valuesOf(index, plane.bands(index === 0 ? 1 : bandRows)));
      const scale = fittedScale(MAP_FIGURES[index], values);
      map.pen.clearRect(0, 0, BOX.width, PLATE.size + 34);
      for (let side = 0; side < plane.sides; side++) {
        const [left, first] = [side * PLATE.size, side * plane.sectorsPerSide];
        plate.raster.paint(map.pen, left, 0, scale, values.subarray(first * plane.rows.length));
        plate.labels.forEach(([x, y], sector) => write(map.pen, first + sector, left + x, y));
        write(map.pen, `side ${"AC"[side]}`, left + 2, 6, "left");
      }
      drawColourBar(map.pen, scale, 60, PLATE.size + 6, 280);
    });
    this.listOddPads();
    await this.showDetails();
  }

  async showDetails() {
    const { figure: index, sector, data } = this;
    const figure = MAP_FIGURES[index];
    this.maps.forEach(({ card }, i) => card.classList.toggle("chosen", i === index));
    this.profiles.replaceChildren();
    for (const by of ["sector", "row"]) {
      const [values, errors] = [data[by].figures[figure.key], data[by].errors[figure.key]];
      const x = linearScale(-0.5, values.length - 0.5, 1);
      const points = values.map((value, i) => ({ from: x.place(i - 0.5), to: x.place(i + 0.5), value,
        interval: errors[i] && [value - errors[i], value + errors[i]], hint: `${by} ${i}: ${value}` }));
      plotPoints(this.profiles, { title: `${figure.title}, by ${by}`, note: figure.unit, xLabel: by, yLabel: "", ticks: x.ticks }, points);
    }
    const column = await this.padsOf(sector);
    if (sector === this.sector && index === this.figure) this.drawPads(decodeColumn(column, Uint8Array));
  }

  drawPads(bytes) {
    const { plane, pads: { pen, caption } } = this;
    // A pad has a mean and no RMS.
    const figure = MAP_FIGURES[MAP_FIGURES[this.figure].ofPad ? this.figure : this.figure - 2];
    const known = this.data.sector.figures[figure.key][this.sector] !== null;
    const signed = new Int8Array(bytes.buffer);
    this.padAt = (i) => ({ occupancy: bytes[PAD_BYTES * i], hits: bytes[PAD_BYTES * i + 1], mean: signed.subarray(PAD_BYTES * i + 2) });
    this.padValues = Float32Array.from({ length: plane.pads }, (_, i) => (known ? figure.ofPad(this.padAt(i), this.data.padBins) : NaN));
    const scale = fittedScale(figure, this.padValues);
    caption.textContent = `${figure.title}: the pads of sector ${this.sector}`;
    pen.clearRect(0, 0, BOX.width, SECTOR.height + 40);
    this.padRaster.paint(pen, SECTOR.left, 0, scale, this.padValues);
    for (const [, row] of linearScale(0, Math.max(plane.rows.length - 1, 1), 1).ticks) {
      const down = ((plane.outer - plane.rows[row]?.x) / (plane.outer - plane.inner)) * SECTOR.height;
      write(pen, row ? row : "row 0", 0, Math.max(down, 6), "left");
    }
    drawColourBar(pen, scale, 60, SECTOR.height + 12, 280);
  }

  readPad(x, y) {
    const index = this.padAt && x >= 0 && x < SECTOR.width ? this.padRaster.cellAt(x, y) : NOTHING;
    const row = this.plane.rows.findLastIndex(({ first }) => first <= index);
    this.pads.readout.textContent = index === NOTHING ? "" :
      `row ${row}, pad ${index - this.plane.rows[row].first}: ${rounded(this.padValues[index])}; ` +
      `about ${rounded(clustersOf(this.padAt(index)), 2)} clusters`;
  }

  listOddPads() {
    const listed = 12;
    this.oddPads.replaceChildren();
    for (const [title, { count, first }] of [["Hot pads", this.data.hot_pads], ["Cold pads", this.data.cold_pads]]) {
      add(this.oddPads, "figcaption", `${title}: ${count}`);
      for (const { sector, row, pad, ratio } of first.slice(0, listed)) {
        add(this.oddPads, "div", `sector ${sector}, row ${row}, pad ${pad}: ${rounded(ratio, 2)} times its row's clusters`);
      }
      add(this.oddPads, "p", count > listed ? `and ${count - listed} more` : "");
    }
    add(this.oddPads, "p", "A cold pad shows only once the others of its row have some 25 clusters each.");
  }
}
