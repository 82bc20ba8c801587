// Turns the page's data into tracks, collisions, and vertices in cm.
"use strict";

// A vertex is x, y, z, time bin, sector, and its track's position in the page or -1.
const VERTEX_VALUES = 6;
const TRACK_KEYS = ["number", "size", "qpt", "tgl", "phi", "chi2", "ndf", "dedx", "species", "time0",
  "sigmaTime0", "source", "collision", "legs"];
const DECAY_KEYS = ["one", "other", "x", "y", "z"]; // the first two are tracks' numbers
const KINK_KEYS = [...DECAY_KEYS, "angle", "qt"];
const V0_KEYS = [...DECAY_KEYS, "species", "k0s", "lambda", "antilambda", "photon"];
const END_OF_LINE = 0xffffffff;

function named(keys, values) {
  return Object.fromEntries(keys.map((key, i) => [key, values[i]]));
}

// Clusters on no track have no time of their own. They take that of the largest collision, or else
// the tracks' median.
function commonTime0(tracks, collisions) {
  if (collisions.length) return collisions.reduce((a, b) => (b.tracks > a.tracks ? b : a)).time;
  return Float32Array.from(tracks, (track) => track.time0).sort()[tracks.length >> 1] ?? 0;
}

function sectorAngle(data, sector) {
  return 2 * Math.PI * (data.firstSectorAngle / 360 + sector / data.sectorsPerSide);
}

// The point in a sector's frame that lies a distance along the row at x.
function pointOnRow(data, x, along) {
  return data.arcs ? [x * Math.cos(along / x), x * Math.sin(along / x)] : [x, along];
}

// The edges of each sector's pad plane, at both ends of the drift, as pairs of vertices.
function outlineOf(data, rows) {
  const chords = data.arcs ? 8 : 1;
  function edge(row, end) {
    const x = row.x + (end * row.pitch) / 2;
    const width = row.pads * row.width * (data.arcs ? x / row.x : 1);
    return Array.from({ length: chords + 1 }, (_, i) => pointOnRow(data, x, end * width * (i / chords - 0.5)));
  }
  const corners = [...edge(rows.at(-1), 1), ...edge(rows[0], -1)];
  const ends = [data.sides === 2 ? -data.driftLength : 0, data.driftLength];
  const vertices = [];
  for (let sector = 0; sector < data.sectorsPerSide; sector++) {
    const alpha = sectorAngle(data, sector);
    const [cos, sin] = [Math.cos(alpha), Math.sin(alpha)];
    const add = ([x, y], z) => vertices.push(x * cos - y * sin, x * sin + y * cos, z, 0, sector, -1);
    corners.forEach((point, i) => {
      for (const z of ends) for (const end of [point, corners[(i + 1) % corners.length]]) add(end, z);
      if (i === 0 || (data.sectorsPerSide <= 2 && (i % (chords + 1)) % chords === 0)) for (const z of ends) add(point, z);
    });
  }
  return Float32Array.from(vertices);
}

function boundsOf(vertices, value) {
  let [least, greatest] = vertices.length ? [Infinity, -Infinity] : [0, 1];
  for (let i = value; i < vertices.length; i += VERTEX_VALUES) {
    least = Math.min(least, vertices[i]);
    greatest = Math.max(greatest, vertices[i]);
  }
  return [least, greatest];
}

// Kinks and V0s, each with its two tracks. A track gets the list of its own.
function linkDecays(data, tracks) {
  const byNumber = new Map(tracks.map((track) => [track.number, Object.assign(track, { decays: [] })]));
  const decays = [...data.kinks.map((values) => ({ kind: "kink", ...named(KINK_KEYS, values) })),
    ...data.v0s.map((values) => ({ kind: "v0", ...named(V0_KEYS, values) }))];
  for (const decay of decays) {
    decay.tracks = [byNumber.get(decay.one), byNumber.get(decay.other)];
    for (const track of decay.tracks) track.decays.push(decay);
  }
  return decays;
}

function loadModel(data) {
  const [sector, row] = [data.sector, data.row].map((text) => decodeColumn(text, Uint8Array));
  const [pad, time] = [data.pad, data.time].map((text) => decodeColumn(text, Float32Array));
  const members = decodeColumn(data.members, Uint32Array);
  const rows = data.rows.map((values) => named(["x", "pitch", "width", "pads"], values));
  const tracks = data.tracks.map((values) => named(TRACK_KEYS, values));
  const collisions = data.collisions.map((values) => named(["time", "x", "y", "z", "tracks"], values));
  const sectors = data.sides * data.sectorsPerSide;
  const alpha = Array.from({ length: sectors }, (_, s) => sectorAngle(data, s));
  const [cos, sin] = [alpha.map(Math.cos), alpha.map(Math.sin)];

  const used = new Uint8Array(time.length);
  for (const cluster of members) used[cluster] = 1;
  const freeCount = used.reduce((count, isUsed) => count + 1 - isUsed, 0);
  const vertices = new Float32Array((members.length + freeCount) * VERTEX_VALUES);
  let next = 0;
  function place(cluster, track, time0) {
    const s = sector[cluster];
    const side = s < data.sectorsPerSide ? 1 : -1;
    const { x: rowX, width, pads } = rows[row[cluster]];
    const [x, y] = pointOnRow(data, rowX, side * (pad[cluster] - (pads - 1) / 2) * width);
    vertices[next++] = x * cos[s] - y * sin[s];
    vertices[next++] = x * sin[s] + y * cos[s];
    vertices[next++] = side * (data.driftLength - (time[cluster] - time0 - data.delayBins) * data.cmPerBin);
    vertices[next++] = time[cluster];
    vertices[next++] = s;
    vertices[next++] = track;
  }
  tracks.forEach((track, index) => {
    track.first = next / VERTEX_VALUES;
    track.pt = track.qpt ? 1 / Math.abs(track.qpt) : null;
    for (let i = 0; i < track.size; i++) place(members[track.first + i], index, track.time0);
  });
  const time0 = commonTime0(tracks, collisions);
  for (let i = 0; i < time.length; i++) if (!used[i]) place(i, -1, time0);

  const outline = outlineOf(data, rows);
  return {
    run: data.run, frame: data.frame, missingSectors: data.missingSectors, sectors, tracks, collisions,
    decays: linkDecays(data, tracks), vertices, outline, usedCount: members.length, freeCount, clusterCount: time.length,
    times: boundsOf(vertices, 3),
    box: [0, 1, 2].map((value) => boundsOf(outline, value)),
    radii: [rows[0].x - rows[0].pitch, Math.hypot(rows.at(-1).x, (rows.at(-1).pads * rows.at(-1).width) / 2)],
    sides: data.sides, sectorsPerSide: data.sectorsPerSide, driftLength: data.driftLength,
  };
}

// Each track as a line through every `stride`-th of its clusters, and its last.
function linesOf(model, stride) {
  const indices = new Uint32Array(Math.ceil(model.usedCount / stride) + 3 * model.tracks.length);
  let next = 0;
  for (const { first, size } of model.tracks) {
    for (let i = 0; i < size - 1; i += stride) indices[next++] = first + i;
    indices[next++] = first + size - 1;
    indices[next++] = END_OF_LINE;
  }
  return indices.subarray(0, next);
}
