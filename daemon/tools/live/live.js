// Asks the node for its state again and again, and shows it.
"use strict";

const POLL_MS = 2000;
const PATIENCE_MS = 10000;
const QUIET_SECONDS = 15; // without a frame, the node is no longer shown as at work

const byId = (id) => document.getElementById(id);

async function ask(path) {
  const reply = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return reply.json();
}

function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function setState(name, verdict) {
  byId("state").className = name;
  byId("verdict").textContent = document.title = `tpcd at ${location.host}: ${verdict}`;
}

function showState({ alarms, done, incomplete, dropped, uptime, trends, maps }) {
  const raised = Object.entries(alarms);
  const quiet = pointsOf(trends).at(-1)?.age;
  if (raised.length) setState("alarmed", raised.length > 1 ? `${raised.length} alarms` : "1 alarm");
  else if (quiet === undefined) setState("", "no frame yet");
  else if (quiet > QUIET_SECONDS) setState("", `no frame for ${duration(quiet)}`);
  else setState("healthy", "no alarm");
  byId("alarms").replaceChildren();
  for (const [name, reason] of raised) add(byId("alarms"), "div", `${name}: ${reason}`);
  byId("counts").textContent = `Frames: ${done} done, ${incomplete} incomplete, ${dropped} dropped; ` +
    `${maps?.frames ?? 0} sampled for the maps. Up for ${duration(uptime)}.`;
}

const maps = new Maps(byId("maps"), (sector) => ask(`pads/${sector}`));
const shown = { uptime: 0, frames: 0, events: 0 };

function showEvent(events) {
  if (events === shown.events || byId("hold").checked) return;
  shown.events = events;
  byId("event").hidden = false;
  byId("event").contentWindow.location.replace(new URL("event", location.href));
}

async function refresh() {
  const data = await ask("live.json");
  // A node that has restarted may have another detector.
  if (data.uptime < shown.uptime) return location.reload();
  shown.uptime = data.uptime;
  showState(data);
  showTrends(byId("trends"), data.trends);
  showEvent(data.events);
  if (!data.maps || data.maps.frames === shown.frames) return;
  await maps.show(data.maps);
  shown.frames = data.maps.frames;
}

let answered = new Date();
async function poll() {
  try {
    await refresh();
    answered = new Date();
  } catch (error) {
    setState("away", `no answer since ${answered.toTimeString().slice(0, 8)} (${error.message})`);
  }
  setTimeout(poll, POLL_MS);
}

// Someone who turns the event, or picks a track, does not want the next one yet.
byId("event").addEventListener("load", () =>
  byId("event").contentDocument?.addEventListener("pointerdown", () => (byId("hold").checked = true)));
poll();
