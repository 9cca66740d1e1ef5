// Pans and zooms over an extent by mouse, touch and keyboard. It calls `changed` to be drawn again.
function cameraOver(canvas, [left, bottom, width, height], changed) {
  const MOST_PIXELS_A_METRE = 40, CLOSE_UP_M = 90, STEP = 1.5, KEY_PIXELS = 80;
  const pointers = new Map(), view = { x: left + width / 2, y: bottom + height / 2, zoom: 1 };
  const within = (value, least, most) => Math.min(Math.max(value, least), most);
  const fitting = () => Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
  const scale = () => fitting() * view.zoom; // in pixels a metre

  function show(x, y, zoom) {
    Object.assign(view, { x: within(x, left, left + width), y: within(y, bottom, bottom + height), zoom });
    changed();
  }

  // Zooms by a factor, and brings the place that was under one pixel to another. Both are from the middle.
  function move(factor, from = [0, 0], to = from) {
    const zoom = within(view.zoom * factor, 1, Math.max(MOST_PIXELS_A_METRE / fitting(), 1));
    const [before, after] = [scale(), fitting() * zoom];
    show(view.x + from[0] / before - to[0] / after, view.y - from[1] / before + to[1] / after, zoom);
  }

  const fit = () => show(left + width / 2, bottom + height / 2, 1);
  const pixelOf = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];

  function grip() {
    const [[x, y], [otherX, otherY] = [x, y]] = pointers.values();
    return { middle: [(x + otherX) / 2, (y + otherY) / 2], span: Math.hypot(x - otherX, y - otherY) || 1 };
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pixelOf(event));
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, pixelOf(event));
    move(grip().span / before.span, before.middle, grip().middle);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.ondblclick = (event) => move(STEP ** 2, pixelOf(event));
  canvas.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    move(STEP ** within(-pixels / (event.ctrlKey ? 30 : 100), -1, 1), pixelOf(event)); // a trackpad's pinch sets ctrlKey
  };
  const pan = (east, south) => () => move(1, [east * KEY_PIXELS, south * KEY_PIXELS], [0, 0]);
  const [closer, further] = [() => move(STEP), () => move(1 / STEP)];
  const keys = { w: pan(0, -1), a: pan(-1, 0), s: pan(0, 1), d: pan(1, 0), "+": closer, "=": closer, "-": further, 0: fit };
  addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey || event.altKey)) keys[event.key.toLowerCase()]?.();
  });
  for (const [id, action] of Object.entries({ closer, further, fit })) document.getElementById(id).onclick = action;

  function drawRuler() {
    const most = 140 / scale(), power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((step) => step * power <= most), ruler = document.getElementById("ruler");
    ruler.textContent = `${metres} m`;
    ruler.style.width = `${metres * scale()}px`;
  }

  return {
    view,
    closeUp: (x, y) => show(x, y, Math.max(view.zoom, Math.min(canvas.clientWidth, canvas.clientHeight) / CLOSE_UP_M / fitting())),
    // Sets the pen to draw in metres, and returns the metres in a pixel.
    aim(pen) {
      const [across, down] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
      if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
      const dots = scale() * devicePixelRatio;
      pen.setTransform(dots, 0, 0, -dots, across / 2 - view.x * dots, down / 2 + view.y * dots);
      drawRuler();
      return 1 / scale();
    },
  };
}
