// Draws with WebGL 2. The vertices are sent once; filters and colours change only small tables.
"use strict";

const TABLE_WIDTH = 1024;
const SECTOR_SLOTS = 256;

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 about; // time bin, sector, track
uniform vec4 rows[3], plain;
uniform vec2 times;
uniform float sectorsPerSide, pointSize;
uniform bool timeView, filtered;
uniform sampler2D table; // the sectors, then the tracks; an alpha of 0 hides one
out vec4 colour;
out float shown;
vec4 entry(int i) { return texelFetch(table, ivec2(i % ${TABLE_WIDTH}, i / ${TABLE_WIDTH}), 0); }
void main() {
  float radius = length(position.xy) * (about.y < sectorsPerSide ? 1.0 : -1.0);
  vec4 place = vec4(timeView ? vec3(about.x, radius, 0) : position, 1);
  vec4 own = about.z < 0.0 ? vec4(1) : entry(${SECTOR_SLOTS} + int(about.z));
  bool inside = about.x >= times.x && about.x <= times.y && entry(int(about.y)).a > 0.0;
  // In the time view, the step from one side to the other is no part of a track.
  shown = own.a > 0.0 && inside || !filtered ? (timeView ? sign(radius) : 1.0) : 0.0;
  colour = plain.a > 0.0 ? plain : vec4(own.rgb, 0.85);
  gl_Position = vec4(dot(rows[0], place), dot(rows[1], place), own.a > 0.0 ? 0.0 : 1e6, dot(rows[2], place));
  gl_PointSize = pointSize;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec4 colour;
in float shown;
out vec4 pixel;
void main() {
  if (abs(shown) < 0.999) discard;
  pixel = colour;
}`;

class Painter {
  constructor(gl, model) {
    Object.assign(this, { gl, model, program: gl.createProgram() });
    for (const [type, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(this.program));
    gl.useProgram(this.program);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    this.outline = this.send(model.outline);
    this.clusters = this.send(model.vertices);
    this.lines = new Map();
  }

  send(vertices) {
    const { gl } = this;
    const array = gl.createVertexArray();
    gl.bindVertexArray(array);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, vertices, gl.STATIC_DRAW);
    for (const slot of [0, 1]) {
      gl.enableVertexAttribArray(slot);
      gl.vertexAttribPointer(slot, 3, gl.FLOAT, false, 4 * VERTEX_VALUES, 12 * slot);
    }
    return array;
  }

  // `colours` has a track's red, green and blue from 0 to 255, or null to hide it.
  setTable(sectorShown, colours) {
    const { gl } = this;
    const height = Math.ceil((SECTOR_SLOTS + colours.length) / TABLE_WIDTH);
    const table = new Uint8Array(4 * TABLE_WIDTH * height);
    sectorShown.forEach((shown, sector) => table.set([0, 0, 0, shown ? 255 : 0], 4 * sector));
    colours.forEach((colour, track) => colour && table.set([...colour, 255], 4 * (SECTOR_SLOTS + track)));
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, TABLE_WIDTH, height, 0, gl.RGBA, gl.UNSIGNED_BYTE, table);
  }

  set(kind, name, value) {
    this.gl[`uniform${kind}`](this.gl.getUniformLocation(this.program, name), value);
  }

  // Binds the tracks' lines, and returns how many indices they have.
  bindLines(stride) {
    const { gl } = this;
    if (!this.lines.has(stride)) {
      const [buffer, indices] = [gl.createBuffer(), linesOf(this.model, stride)];
      gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.STATIC_DRAW);
      this.lines.set(stride, { buffer, count: indices.length });
    }
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.lines.get(stride).buffer);
    return this.lines.get(stride).count;
  }

  // Begins a picture, and lists its layers. A `stride` makes a quick one, of lines alone.
  begin(camera, choice, stride) {
    const { gl, model } = this;
    const { width, height } = gl.canvas;
    gl.viewport(0, 0, width, height);
    gl.clearColor(0.043, 0.055, 0.078, 1);
    gl.clear(gl.COLOR_BUFFER_BIT);
    this.set("4fv", "rows", camera.rows(width / height).flat());
    this.set("2fv", "times", choice.times);
    this.set("1f", "sectorsPerSide", model.sectorsPerSide);
    this.set("1i", "timeView", camera.view === "time");
    this.set("1i", "filtered", false);
    this.set("4fv", "plain", [0.45, 0.53, 0.68, 0.55]);
    gl.bindVertexArray(this.outline);
    if (camera.view !== "time") gl.drawArrays(gl.LINES, 0, model.outline.length / VERTEX_VALUES);

    const point = devicePixelRatio * Math.min(Math.max(Math.sqrt(camera.zoom), 1), 3);
    gl.bindVertexArray(this.clusters);
    this.set("1i", "filtered", true);
    const byTrack = [0, 0, 0, 0];
    const points = (first, count, size, plain) => ({ mode: gl.POINTS, first, count, size: size * point, plain });
    const lines = { mode: gl.LINE_STRIP, indexed: true, first: 0, count: this.bindLines(stride ?? 1), size: 1, plain: byTrack };
    this.layers = [
      choice.free && !stride && points(model.usedCount, model.freeCount, 1, [0.6, 0.63, 0.7, 0.4]),
      (choice.tracks || (choice.used && stride)) && lines,
      choice.used && !stride && points(0, model.usedCount, 2, byTrack),
    ].filter(Boolean);
  }

  drawPart({ mode, indexed, first, size, plain }, count) {
    const { gl } = this;
    this.set("4fv", "plain", plain);
    this.set("1f", "pointSize", size);
    if (indexed) gl.drawElements(mode, count, gl.UNSIGNED_INT, 4 * first);
    else gl.drawArrays(mode, first, count);
  }

  // Adds up to so many vertices to the picture. Returns whether it is whole.
  proceed(vertices) {
    while (this.layers.length && vertices > 0) {
      const [layer] = this.layers;
      const count = Math.min(layer.count, vertices);
      // One more index joins a line to its next part.
      this.drawPart(layer, Math.min(layer.count, count + (layer.indexed ? 1 : 0)));
      [layer.first, layer.count, vertices] = [layer.first + count, layer.count - count, vertices - count];
      if (!layer.count) this.layers.shift();
    }
    return !this.layers.length;
  }
}
