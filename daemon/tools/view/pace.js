// Finds how many vertices the browser can draw for each picture and still answer the pointer.
"use strict";

const QUICK_MS = 25;
const SLOW_MS = 40;
const VERTICES = { least: 1000, first: 50000, most: 1 << 25 };

class Pace {
  constructor(gl) {
    // A moving picture's lines are longer, and cost more.
    Object.assign(this, { gl, vertices: { moving: VERTICES.first, resting: VERTICES.first }, sent: null });
  }

  // Call after drawing. Only a picture that used its vertices up shows whether there can be more.
  note(kind, full) {
    this.sent = { kind, full, time: performance.now(), fence: this.gl.fenceSync(this.gl.SYNC_GPU_COMMANDS_COMPLETE, 0) };
    this.gl.flush();
  }

  // Whether the last picture is drawn. More work before then would only queue up behind it.
  isReady() {
    const { gl, sent } = this;
    if (!sent) return true;
    if (gl.getSyncParameter(sent.fence, gl.SYNC_STATUS) === gl.UNSIGNALED) return false;
    const ms = performance.now() - sent.time;
    const factor = ms > SLOW_MS ? Math.max((0.9 * SLOW_MS) / ms, 0.25) : sent.full && ms < QUICK_MS ? 1.5 : 1;
    const wanted = Math.round(this.vertices[sent.kind] * factor);
    this.vertices[sent.kind] = Math.min(Math.max(wanted, VERTICES.least), VERTICES.most);
    gl.deleteSync(sent.fence);
    this.sent = null;
    return true;
  }
}
