// Joins the model, the panel and the painter, and follows the pointer.
"use strict";

const PICK_PIXELS = 8;
const COARSEST_STRIDE = 16; // clusters from one point of a moving line to the next
const REST_MS = 200;

class Display {
  constructor(model, canvas) {
    Object.assign(this, { model, canvas, camera: new Camera(model), selected: null, moving: false });
    const gl = canvas.getContext("webgl2", { alpha: false, depth: false, preserveDrawingBuffer: true });
    if (!gl) throw new Error("this browser has no WebGL 2");
    this.painter = new Painter(gl, model);
    this.pace = new Pace(gl);
    document.querySelector(".controls").addEventListener("input", () => this.choose());
    document.querySelector(".controls").addEventListener("change", () => this.choose());
    addEventListener("resize", () => this.redraw());
    this.followPointer();
    this.choose();
  }

  // Whether the time window and the sectors let a vertex through.
  isInside(vertex) {
    const time = this.model.vertices[vertex * VERTEX_VALUES + 3];
    const sector = this.model.vertices[vertex * VERTEX_VALUES + 4];
    return time >= this.choice.times[0] && time <= this.choice.times[1] && this.choice.sectors[sector];
  }

  // With no field a track has no pT, and passes that filter.
  isShown(track) {
    const { pt, collision, decays } = this.choice;
    if (decays && !track.decays.some(({ kind }) => kind === decays)) return false;
    if (track.pt !== null && (track.pt < pt[0] || track.pt > pt[1])) return false;
    if (collision >= 0 && track.collision !== collision) return false;
    for (let i = 0; i < track.size; i++) if (this.isInside(track.first + i)) return true;
    return false;
  }

  choose() {
    const { model, camera } = this;
    const choice = readChoice(model);
    // A field reports its change once more when a click takes the focus from it.
    if (JSON.stringify(choice) === JSON.stringify(this.choice)) return;
    this.choice = choice;
    if (camera.view !== choice.view) camera.reset();
    Object.assign(camera, { view: choice.view, times: choice.times });
    const colours = model.tracks.map((track) => (this.isShown(track) ? colourOf(track, choice.colour) : null));
    this.shown = model.tracks.filter((_, i) => colours[i]);
    this.painter.setTable(choice.sectors, colours);
    byId("legend").hidden = choice.colour !== "dedx";
    byId("counts").textContent = `${this.shown.length} of ${model.tracks.length} tracks shown`;
    this.select(this.shown.includes(this.selected) ? this.selected : null);
    this.redraw();
  }

  // The mark lies over the picture, since a large picture takes seconds to draw again.
  select(track) {
    this.selected = track;
    showFigures(track);
    this.drawOverlay();
  }

  // A full frame has too many to mark them all.
  markedDecays() {
    if (!this.choice.decays) return this.selected?.decays ?? [];
    const shown = new Set(this.shown);
    return this.model.decays.filter(({ kind, tracks }) => kind === this.choice.decays && tracks.some((track) => shown.has(track)));
  }

  drawOverlay() {
    const canvas = byId("labels");
    drawLabels(canvas, this.model, this.camera, this.choice);
    drawDecays(canvas, this.camera, this.markedDecays());
    if (!this.selected) return;
    const pen = canvas.getContext("2d");
    const path = new Path2D();
    this.trace(this.selected, this.camera.projector(canvas.clientWidth, canvas.clientHeight), (from, to) => {
      path.moveTo(...from);
      path.lineTo(...to);
    });
    pen.save();
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    for (const [strokeStyle, lineWidth] of [["#000", 7], ["#fff", 3]]) {
      Object.assign(pen, { strokeStyle, lineWidth, lineCap: "round" }).stroke(path);
    }
    pen.restore();
  }

  // Visits the two pixels of each visible step of a track. A stretch's first step has no length.
  trace(track, project, visit) {
    let last = null;
    for (let vertex = track.first; vertex < track.first + track.size; vertex++) {
      const place = this.isInside(vertex) ? this.camera.place(this.model.vertices, vertex * VERTEX_VALUES) : null;
      const pixel = place && project(place);
      const joined = place && last && !(this.camera.view === "time" && last.place[1] * place[1] < 0);
      if (place) visit(pixel, joined ? last.pixel : pixel);
      last = place && { place, pixel };
    }
  }

  // The track whose line passes nearest to a pixel, if one is near.
  pick(x, y) {
    const project = this.camera.projector(this.canvas.clientWidth, this.canvas.clientHeight);
    let [nearest, least] = [null, PICK_PIXELS ** 2];
    for (const track of this.choice.tracks || this.choice.used ? this.shown : []) {
      this.trace(track, project, (from, to) => {
        const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
        const along = Math.min(Math.max(((x - from[0]) * dx + (y - from[1]) * dy) / (dx * dx + dy * dy || 1), 0), 1);
        const distance = (from[0] + along * dx - x) ** 2 + (from[1] + along * dy - y) ** 2;
        if (distance < least) [nearest, least] = [track, distance];
      });
    }
    return nearest;
  }

  followPointer() {
    const { canvas, camera } = this;
    const clickPixels = 4;
    const radiansPerPixel = 0.006;
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { x: event.offsetX, y: event.offsetY, moved: false };
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!drag) return;
      const [dx, dy] = [event.offsetX - drag.x, event.offsetY - drag.y];
      if (!drag.moved && Math.hypot(dx, dy) < clickPixels) return;
      drag = { x: event.offsetX, y: event.offsetY, moved: true };
      if (camera.view === "3d" && !event.shiftKey) {
        camera.yaw -= dx * radiansPerPixel;
        camera.pitch += dy * radiansPerPixel;
      } else {
        camera.pan[0] += (2 * dx) / canvas.clientWidth;
        camera.pan[1] -= (2 * dy) / canvas.clientHeight;
      }
      this.move();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag && !drag.moved) this.select(this.pick(event.offsetX, event.offsetY));
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => (drag = null));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const about = [(2 * event.offsetX) / canvas.clientWidth - 1, 1 - (2 * event.offsetY) / canvas.clientHeight];
      camera.magnify(Math.exp(-event.deltaY / 500), about);
      this.move();
    });
    canvas.addEventListener("dblclick", () => {
      camera.reset();
      this.redraw();
    });
  }

  move() {
    this.moving = true;
    this.redraw();
    clearTimeout(this.rest);
    this.rest = setTimeout(() => {
      this.moving = false;
      this.redraw();
    }, REST_MS);
  }

  redraw() {
    this.stale = true;
    this.pending ??= requestAnimationFrame(() => this.paint());
  }

  // Null if the whole picture is quick enough, or at rest.
  stride() {
    const { model, pace } = this;
    if (!this.moving || 2 * model.usedCount + model.freeCount <= pace.vertices.moving) return null;
    return Math.min(2 ** Math.ceil(Math.log2(Math.max(model.usedCount / (2 * pace.vertices.moving), 1))), COARSEST_STRIDE);
  }

  beginPicture() {
    const size = { width: this.canvas.clientWidth * devicePixelRatio, height: this.canvas.clientHeight * devicePixelRatio };
    for (const canvas of [this.canvas, byId("labels")]) {
      if (canvas.width !== Math.floor(size.width) || canvas.height !== Math.floor(size.height)) Object.assign(canvas, size);
    }
    this.painter.begin(this.camera, this.choice, this.stride());
    this.drawOverlay();
    [this.stale, this.whole] = [false, false];
  }

  // A large picture grows over several frames, so that the page never stops answering.
  paint() {
    if (this.pace.isReady() && (this.stale || !this.whole)) {
      const kind = this.moving ? "moving" : "resting";
      if (this.stale) this.beginPicture();
      this.whole = this.painter.proceed(this.pace.vertices[kind]);
      this.pace.note(kind, !this.whole || this.stride() !== null);
    }
    this.pending = this.pace.sent ? requestAnimationFrame(() => this.paint()) : null;
  }
}

let display = null;
try {
  const model = loadModel(JSON.parse(byId("data").textContent));
  byId("data").remove();
  fillPanel(model);
  display = new Display(model, byId("scene"));
} catch (error) {
  byId("warning").textContent = `The display cannot start: ${error.message}`;
}
