// The controls beside the picture, and a track's figures.
"use strict";

const SPECIES = { 11: "e", 211: "π", 321: "K", 2212: "p", 1000010020: "d", 1000010030: "t",
  1000020030: "³He", 1000020040: "⁴He" };
const V0_SPECIES = { 310: ["K⁰S", "k0s"], 3122: ["Λ", "lambda"], "-3122": ["anti-Λ", "antilambda"], 22: ["γ", "photon"] };
const TIME0_SOURCES = ["assumed", "central electrode", "collision", "trigger"];
const DEDX_SCALE = [30, 300]; // as on the legend
const GREY = [130, 135, 145];

const byId = (id) => document.getElementById(id);

function numberIn(id, otherwise) {
  const value = byId(id).valueAsNumber;
  return Number.isNaN(value) ? otherwise : value;
}

function readSectors(count) {
  const field = byId("sectors");
  const ranges = field.value.split(",").filter((text) => text.trim()).map((text) => /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(text));
  const valid = ranges.every(Boolean);
  field.setCustomValidity(valid ? "" : "Give numbers or ranges, such as 0-3, 20");
  return Array.from({ length: count }, (_, sector) =>
    !valid || ranges.length === 0 || ranges.some(([, from, to]) => sector >= Number(from) && sector <= Number(to ?? from)));
}

function readChoice(model) {
  return {
    view: byId("view").value,
    colour: byId("colour").value,
    times: [numberIn("from", model.times[0]), numberIn("to", model.times[1])],
    pt: [numberIn("least-pt", 0), numberIn("greatest-pt", Infinity)],
    sectors: readSectors(model.sectors),
    collision: Number(byId("collision").value),
    decays: byId("decays").value,
    tracks: byId("show-tracks").checked,
    used: byId("show-used").checked,
    free: byId("show-free").checked,
  };
}

// `turn` goes once around the colour wheel from 0 to 1.
function hue(turn) {
  return [0, 2, 1].map((third) => 68 + 187 * Math.min(Math.max(Math.abs(((turn + third / 3) % 1) * 6 - 3) - 1, 0), 1));
}

function colourOf(track, by) {
  const golden = 0.618034;
  if (by === "track") return hue(track.number * golden);
  if (by === "collision") return track.collision < 0 ? GREY : hue(0.55 + track.collision * golden);
  if (!(track.dedx > 0)) return GREY;
  const share = Math.log(track.dedx / DEDX_SCALE[0]) / Math.log(DEDX_SCALE[1] / DEDX_SCALE[0]);
  return hue((2 / 3) * (1 - Math.min(Math.max(share, 0), 1)));
}

function fillPanel(model) {
  byId("title").textContent = document.title;
  byId("frame").textContent = `Run ${model.run}, frame ${model.frame}: ${model.clusterCount} clusters`;
  if (model.missingSectors) byId("warning").textContent = `Incomplete frame. Sectors missing: ${model.missingSectors}`;
  byId("from").value = Math.floor(model.times[0]);
  byId("to").value = Math.ceil(model.times[1]);
  model.collisions.forEach(({ time, z, tracks }, i) =>
    byId("collision").add(new Option(`${i}: bin ${time.toFixed(1)}, z ${z.toFixed(1)} cm, ${tracks} tracks`, i)));
}

function decayFigures(track, decay) {
  const partner = `track ${track.number === decay.one ? decay.other : decay.one}`;
  const radius = `r ${Math.hypot(decay.x, decay.y).toFixed(1)} cm`;
  if (decay.kind === "kink") {
    const role = track.number === decay.one ? "decays to" : "comes from";
    return { [role]: `${partner} at ${radius}, by ${decay.angle.toFixed(3)} rad, qT ${decay.qt.toFixed(3)}` };
  }
  const [name, mass] = V0_SPECIES[decay.species] ?? V0_SPECIES[310];
  return { "V0 with": `${partner} at ${radius}`, [`mass as ${name}`]: decay[mass].toFixed(4) };
}

function showFigures(track) {
  const table = byId("figures");
  table.replaceChildren();
  if (!track) return;
  const error = track.sigmaTime0 ? ` ± ${track.sigmaTime0.toFixed(2)}` : "";
  const figures = {
    track: track.number,
    "pT (GeV/c)": track.pt?.toFixed(3),
    charge: track.pt && (track.qpt > 0 ? "+" : "−"),
    η: Math.asinh(track.tgl).toFixed(3),
    φ: track.phi.toFixed(3),
    clusters: track.size,
    legs: track.legs,
    "χ² / ndf": `${track.chi2.toFixed(1)} / ${track.ndf}`,
    "dE/dx": track.dedx > 0 ? track.dedx.toFixed(1) : null,
    species: SPECIES[track.species],
    "time0 (bins)": track.time0.toFixed(2) + error,
    "time0 from": TIME0_SOURCES[track.source],
    collision: track.collision < 0 ? null : track.collision,
  };
  for (const decay of track.decays) Object.assign(figures, decayFigures(track, decay));
  for (const [name, value] of Object.entries(figures)) {
    const row = table.insertRow();
    row.appendChild(document.createElement("th")).textContent = name;
    row.insertCell().textContent = value ?? "–";
  }
}
