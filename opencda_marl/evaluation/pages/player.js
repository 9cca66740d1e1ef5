// Playback. The world's own script supplies `scene(replay)`: its extent, `draw` and `clock`.
// If it needs time before it can draw everything, it has a promise `ready` too.
// A frame is [tick, rows], and a row starts with id, x, y (decimetres) and heading (degrees).
const replay = JSON.parse(document.getElementById("replay").textContent);
const [canvas, play, scrub, speed, clock, events] =
  ["view", "play", "scrub", "speed", "clock", "events"].map((id) => document.getElementById(id));
const world = scene(replay), pen = canvas.getContext("2d");
const camera = typeof cameraOver === "function" ? cameraOver(canvas, replay.extent, () => (stale = true)) : null;
const lastTick = replay.frames.at(-1)[0];
let tick = 0, playing = true, drawnAt = null, stale = false;

function thingsAt(now) {
  const index = Math.max(0, replay.frames.findLastIndex(([at]) => at <= now));
  const [from, rows] = replay.frames[index], [to, later] = replay.frames[index + 1] ?? [from + 1, []];
  const share = (now - from) / (to - from), next = new Map(later.map((row) => [row[0], row]));
  return rows.map(([id, x, y, heading, ...rest]) => {
    const [, nextX, nextY, nextHeading] = next.get(id) ?? [id, x, y, heading];
    const turn = ((nextHeading - heading + 540) % 360) - 180;
    return {
      id, rest,
      x: (x + share * (nextX - x)) / 10,
      y: (y + share * (nextY - y)) / 10,
      heading: ((heading + share * turn) * Math.PI) / 180,
    };
  });
}

// Sets the pen to draw the whole extent in metres, and returns the metres in a pixel.
function showAll() {
  const [left, bottom, width, height] = replay.extent;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.max(1, Math.round((canvas.width * height) / width));
  const scale = canvas.width / width, across = replay.flipped ? -1 : 1;
  pen.setTransform(across * scale, 0, 0, -scale, replay.flipped ? (left + width) * scale : -left * scale, (bottom + height) * scale);
  return devicePixelRatio / scale;
}

function draw() {
  stale = false;
  world.draw(pen, thingsAt(tick), tick, camera ? camera.aim(pen) : showAll());
  scrub.value = tick;
  clock.textContent = world.clock(tick);
  play.textContent = playing ? "Pause" : "Play";
}

function go(to, andPlay) {
  [tick, playing] = [Math.min(Math.max(to, 0), lastTick), andPlay];
  draw();
}

function advance(time) {
  const seconds = Math.min((time - (drawnAt ?? time)) / 1000, 0.25);
  drawnAt = time;
  if (playing) go(tick + seconds * speed.value * replay.ticks_per_second, tick < lastTick);
  else if (stale) draw();
  requestAnimationFrame(advance);
}

scrub.max = lastTick;
scrub.oninput = () => go(Number(scrub.value), false);
play.onclick = () => go(tick < lastTick ? tick : 0, !playing);
onresize = draw;
onkeydown = (event) => {
  if (event.target !== document.body) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === " ") play.onclick();
  else if (step) go(tick + step * (camera ? Math.max(speed.value, 1) : 1) * replay.ticks_per_second, false);
  else return;
  event.preventDefault();
};
function goBefore([at, x, y], andPlay) {
  camera?.closeUp(x, y);
  if (camera) speed.value = Math.min(speed.value, 1);
  go(at - (camera ? 4 : 1.5) * replay.ticks_per_second, andPlay);
}

for (const event of replay.events) {
  const button = events.appendChild(document.createElement("button"));
  button.textContent = `${world.clock(event[0])}: ${event[3]}`;
  button.onclick = () => goBefore(event, true);
  if (String(event) === String(replay.opening)) button.style.fontWeight = "bold";
}
draw();
// It waits, or the event would be over before the reader had looked.
if (replay.opening) goBefore(replay.opening, false);
world.ready?.then(draw);
requestAnimationFrame(advance);
