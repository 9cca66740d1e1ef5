// A vehicle's poses are a run of rows in each column. It stands until one interval before its next.
// A road is a list of x and y in centimetres.
function scene(replay) {
  const { lanes, ways, lane_width: laneWidth, ramp, colours, start_s: start, interval, counts, lengths, widths, columns } = replay.scenery;
  const LEAST_PIXELS = 3.5, MARKINGS_FROM_PIXELS = 7, TELEPORT_MPS = 70, STANDING_KMH = 2, FRESH_S = 3;
  const ground = document.createElement("canvas"), census = document.getElementById("census");
  const [lanePath, wayPath] = [lanes, ways].map((lines) => {
    const path = new Path2D();
    for (const line of lines)
      for (let at = 0; at < line.length; at += 2) path[at ? "lineTo" : "moveTo"](line[at] / 100, line[at + 1] / 100);
    return path;
  });
  let poses = null, groundView = "";
  document.getElementById("ramp").style.background = `linear-gradient(to right, ${ramp})`;

  // The inverse of NetworkRecording._packed.
  async function unpack([differences, text]) {
    const letters = atob(text), packed = new Uint8Array(letters.length);
    for (let at = 0; at < letters.length; at++) packed[at] = letters.charCodeAt(at);
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const count = bytes.length / 4, values = new Int32Array(count);
    for (let at = 0; at < count; at++) {
      const code = bytes[at] | (bytes[at + count] << 8) | (bytes[at + 2 * count] << 16) | (bytes[at + 3 * count] << 24);
      values[at] = (code >>> 1) ^ -(code & 1);
    }
    while (differences--) for (let at = 1; at < count; at++) values[at] += values[at - 1];
    return values;
  }

  function vehiclesAt(now) {
    const found = [];
    let end = 0;
    counts.forEach((count, id) => {
      let [low, high] = [end, (end += count) - 1];
      if (!poses || !count || now < poses.tick[low] || now > poses.tick[high]) return;
      while (high - low > 1) {
        const middle = (low + high) >> 1;
        if (poses.tick[middle] <= now) low = middle;
        else high = middle;
      }
      found.push({ id, ...between(low, high, now) });
    });
    return found;
  }

  function between(row, next, now) {
    const { tick, x_dm: x, y_dm: y, degrees, kmh } = poses;
    const from = Math.max(tick[row], tick[next] - interval), ticks = tick[next] - from;
    const [east, north] = [x[next] - x[row], y[next] - y[row]];
    const jumps = Math.hypot(east, north) / 10 > (TELEPORT_MPS * interval) / replay.ticks_per_second;
    const along = ticks ? Math.max(now - from, 0) / ticks : 0, share = jumps ? Math.floor(along) : along;
    const turn = ((((degrees[next] - degrees[row]) % 360) + 540) % 360) - 180;
    // It follows an arc, since a straight line would cut the corner of a turn.
    const bulge = (share * (1 - share) * turn * Math.PI) / 360;
    return {
      x: (x[row] + share * east + bulge * north) / 10,
      y: (y[row] + share * north - bulge * east) / 10,
      heading: ((degrees[row] + share * turn) * Math.PI) / 180,
      kmh: Math.round(kmh[row] + share * (kmh[next] - kmh[row])),
    };
  }

  function stroke(pen, path, colour, lineWidth) {
    Object.assign(pen, { strokeStyle: colour, lineWidth });
    pen.stroke(path);
  }

  // The roads take far longer to draw than the vehicles, so they are kept until the view changes.
  function drawGround(pen, pixel) {
    const { width, height } = pen.canvas, view = pen.getTransform();
    if (groundView !== (groundView = `${width} ${height} ${view}`)) {
      const own = Object.assign(ground, { width, height }).getContext("2d");
      own.fillStyle = colours.ground;
      own.fillRect(0, 0, width, height);
      own.setTransform(view);
      const wide = Math.max(laneWidth + 0.3, pixel), isClose = laneWidth > MARKINGS_FROM_PIXELS * pixel;
      Object.assign(own, isClose ? { lineJoin: "round", lineCap: "round" } : { lineJoin: "bevel" });
      stroke(own, wayPath, colours.road, wide);
      stroke(own, lanePath, colours.road, wide);
      if (isClose) {
        // The lines between lanes are what a narrower stroke leaves of a wider one.
        own.lineCap = "butt";
        stroke(own, lanePath, colours.marking, laneWidth + 0.1);
        own.lineCap = "square";
        stroke(own, lanePath, colours.road, laneWidth - 0.15);
      }
    }
    pen.resetTransform();
    pen.drawImage(ground, 0, 0);
    pen.setTransform(view);
  }

  function drawVehicle(pen, { id, x, y, heading, kmh }, pixel) {
    const least = LEAST_PIXELS * pixel, length = Math.max(lengths[id], least), width = Math.max(widths[id], least);
    pen.save();
    pen.translate(x, y);
    pen.rotate(heading);
    pen.fillStyle = ramp[Math.min(kmh, ramp.length - 1)];
    pen.fillRect(-length / 2, -width / 2, length, width);
    pen.fillStyle = "#0007";
    if (width > least) pen.fillRect(length / 2 - Math.min(1.5, length / 3), -width / 2 + 0.2, 0.6, width - 0.4);
    pen.restore();
  }

  function drawCrashes(pen, tick, pixel) {
    const arm = 5 * pixel, [past, coming] = [new Path2D(), new Path2D()];
    for (const [at, x, y] of replay.events) {
      const path = at <= tick ? past : coming;
      if (at <= tick && tick < at + FRESH_S * replay.ticks_per_second) {
        path.moveTo(x + 4 * arm, y);
        path.arc(x, y, 4 * arm, 0, 2 * Math.PI);
      }
      for (const side of [-arm, arm]) {
        path.moveTo(x - arm, y - side);
        path.lineTo(x + arm, y + side);
      }
    }
    stroke(pen, coming, colours.coming_crash, 2 * pixel);
    stroke(pen, past, "white", 5 * pixel);
    stroke(pen, past, colours.crash, 2.5 * pixel);
  }

  return {
    vehiclesAt,
    ready: Promise.all(Object.entries(columns).map(async ([name, packed]) => [name, await unpack(packed)])).then((all) => {
      poses = Object.fromEntries(all);
    }),
    clock(tick) {
      const seconds = tick / replay.ticks_per_second;
      return start === null ? `${seconds.toFixed(1)} s` : new Date(1000 * (start + seconds)).toISOString().slice(11, 19);
    },
    draw(pen, _, tick, pixel) {
      const vehicles = vehiclesAt(tick), standing = vehicles.filter(({ kmh }) => kmh < STANDING_KMH);
      drawGround(pen, pixel);
      drawCrashes(pen, tick, pixel);
      for (const vehicle of vehicles) drawVehicle(pen, vehicle, pixel);
      census.textContent = `On the road: ${vehicles.length}. Standing: ${standing.length}.`;
    },
  };
}
