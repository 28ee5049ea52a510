// Names and labels are anyone's text, so they reach the page only through textContent.

const STATUS_INTERVAL_MS = 1000;
// A browser opens six connections to a server. The rest are for the status and the snapshots.
const PICTURE_FETCHERS = 4;
const SNAP_TO_BORDER = 0.02;

const cameras = new Map();
const events = new Map();
const byId = (id) => document.getElementById(id);
const copyTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// fetch() refuses a relative address while the page's own holds a password.
function address(path, query = {}) {
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  return url;
}

const get = (path, query) => fetch(address(path, query), { signal: AbortSignal.timeout(10000) });

// Drawing lines and zones.

function toFraction(value) {
  if (value < SNAP_TO_BORDER) return 0;
  return value > 1 - SNAP_TO_BORDER ? 1 : Number(value.toFixed(3));
}

function placeSides(part, points) {
  const [[x0, y0], [x1, y1]] = points;
  const { width, height } = part(".view").getBoundingClientRect();
  const [dx, dy] = [(x1 - x0) * width, (y1 - y0) * height];
  const away = 32 / (Math.hypot(dx, dy) || 1);
  for (const [side, sign] of [[".left", 1], [".right", -1]]) {
    part(side).style.left = `calc(${50 * (x0 + x1)}% + ${sign * dy * away}px)`;
    part(side).style.top = `calc(${50 * (y0 + y1)}% - ${sign * dx * away}px)`;
  }
}

function showDrawing(part, points) {
  const kind = part("select").value;
  const isZone = kind === "zones";
  const isWhole = points.length >= (isZone ? 3 : 2);
  const outline = isZone || points.length === 1 ? [...points, points[0]] : points;
  const name = part(".title").value || "unnamed";
  const key = /^[a-z][\w-]*$/i.test(name) ? name : JSON.stringify(name);
  const list = points.map(([x, y]) => `[${x}, ${y}]`).join(", ");

  part(".drawing").hidden = points.length === 0;
  part("polyline").setAttribute("points", points.length ? outline.join(" ") : "");
  part("polyline").classList.toggle("zone", isZone);
  part(".yaml").textContent = isWhole
    ? `    ${kind}:\n      ${key}: {points: [${list}]}\n`
    : "# Click the next point.";
  part(".left").hidden = part(".right").hidden = isZone || !isWhole;
  if (isWhole) placeSides(part, points);
}

function allowDrawing(part) {
  const points = [];
  const on = (selector, type, change) =>
    part(selector).addEventListener(type, (event) => {
      change?.(event);
      showDrawing(part, points);
    });

  on(".view", "click", (event) => {
    const box = part(".view").getBoundingClientRect();
    const across = (event.clientX - box.left) / box.width;
    points.push([across, (event.clientY - box.top) / box.height].map(toFraction));
    if (points.length === 3) part("select").value = "zones";
  });
  on(".undo", "click", () => points.pop());
  on(".clear", "click", () => {
    points.length = 0;
    part("select").value = "lines";
  });
  on(".title", "input");
  on("select", "change");
}

// Cameras.

function addCamera(name) {
  const node = copyTemplate("camera");
  const part = (selector) => node.querySelector(selector);

  part(".name").textContent = name;
  allowDrawing(part);
  return { name, node, part, running: false, fetching: false, fetched: 0 };
}

function listCounts(zones) {
  return Object.entries(zones).flatMap(([name, shape]) => {
    const keys = shape.kind === "line" ? ["left", "right"] : ["inside", "entered"];
    const counts = keys.map((key) => new Map(Object.entries(shape[key])));
    const labels = new Set(counts.flatMap((byLabel) => [...byLabel.keys()]));
    return [...(labels.size ? labels : [""])].map((label) => [
      name,
      label,
      ...keys.map((key, i) => `${key} ${counts[i].get(label) ?? 0}`),
    ]);
  });
}

function showCamera(camera, status) {
  const { part } = camera;

  camera.running = status.state === "running";
  camera.node.classList.toggle("stale", !camera.running);
  part(".state").textContent = status.state;
  part(".state").className = `state ${camera.running ? "good" : "bad"}`;
  part(".cause").textContent = status.cause ?? "";
  part(".rates").textContent =
    `${status.frame_rate.toFixed(1)} frames/s, ${status.inference_rate.toFixed(1)} inferred/s, ` +
    `${status.dropped} dropped, ${status.restarts} restarts`;
  part(".counts").replaceChildren();
  for (const cells of listCounts(status.zones)) {
    const row = part(".counts").insertRow();
    for (const text of cells) row.insertCell().textContent = text;
  }
}

function isWatched(camera) {
  const box = camera.node.getBoundingClientRect();
  return camera.running && !document.hidden && box.bottom > 0 && box.top < innerHeight;
}

async function fetchPicture(camera) {
  const reply = await get("picture", { camera: camera.name });
  if (!reply.ok) throw new Error(reply.statusText);

  const image = camera.part("img");
  const url = URL.createObjectURL(await reply.blob());
  URL.revokeObjectURL(image.src);
  image.src = url;
}

// The server encodes a picture only when it is asked for one.
async function keepFetchingPictures() {
  for (;;) {
    const [camera] = [...cameras.values()]
      .filter((each) => !each.fetching && isWatched(each))
      .sort((a, b) => a.fetched - b.fetched);
    if (!camera) {
      await sleep(200);
      continue;
    }
    camera.fetching = true;
    await fetchPicture(camera).catch(() => sleep(500));
    camera.fetched = performance.now();
    camera.fetching = false;
  }
}

// Events.

function addEvent(event) {
  const node = copyTemplate("event");
  const what = {
    cross: `crossed ${event.name} to the ${event.to}`,
    enter: `entered ${event.name}`,
    dwell: `has been in ${event.name} for ${Math.round(event.seconds)} s`,
    leave: `left ${event.name} after ${Math.round(event.seconds)} s`,
  }[event.type];

  node.querySelector(".what").textContent = `${event.label} #${event.track} ${what}`;
  node.querySelector(".where").textContent =
    `${event.camera}, ${new Date(event.utc).toLocaleString()}`;
  if (event.snapshot) {
    const link = node.querySelector("a");
    link.href = link.firstChild.src = address("snapshot", { camera: event.camera, event: event.id });
    link.hidden = false;
  }
  return { node };
}

// Makes the children of `parent` match `items`, and leaves alone those that are in place, so that
// no picture loads twice and no field loses the focus.
function update(parent, known, items, getKey, add) {
  const keys = new Set(items.map(getKey));
  for (const [key, { node }] of known) {
    if (keys.has(key)) continue;
    node.remove();
    known.delete(key);
  }
  items.forEach((item, i) => {
    if (!known.has(getKey(item))) known.set(getKey(item), add(item));
    const { node } = known.get(getKey(item));
    if (parent.children[i] !== node) parent.insertBefore(node, parent.children[i] ?? null);
  });
}

function showStatus(status) {
  const { mqtt } = status;
  const running = status.cameras.filter((camera) => camera.state === "running");

  update(byId("cameras"), cameras, status.cameras, (c) => c.name, (c) => addCamera(c.name));
  update(byId("events"), events, status.events, (event) => event.id, addEvent);
  for (const camera of status.cameras) showCamera(cameras.get(camera.name), camera);
  byId("summary").textContent = `${running.length} of ${status.cameras.length} cameras running`;
  byId("broker").className = mqtt?.connected ? "good" : "bad";
  byId("broker").textContent = mqtt
    ? `MQTT ${mqtt.connected ? "connected" : "not connected"}: ` +
      `${mqtt.sent} sent, ${mqtt.queued} queued, ${mqtt.dropped} lost`
    : "";
  byId("trouble").textContent = status.reload_failed
    ? "The site's file is wrong, so an older one is running. The log says why."
    : "";
}

function showSilence() {
  byId("trouble").textContent = "The server does not answer.";
  byId("summary").textContent = byId("broker").textContent = "";
  for (const camera of cameras.values()) {
    camera.running = false;
    camera.node.classList.add("stale");
    camera.part(".state").textContent = "";
  }
}

for (let i = 0; i < PICTURE_FETCHERS; i++) keepFetchingPictures();
for (;;) {
  await get("status").then((reply) => reply.json()).then(showStatus, showSilence);
  await sleep(STATUS_INTERVAL_MS);
}
