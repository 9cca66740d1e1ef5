// The rest of a car's row: speed (km/h), length (decimetres), whether it is overridden, and whether
// a person drives it.
function scene(replay) {
  const { lines, ramp, colours, car_width: width, stop_lines: stopLines, aspects, arms, start_s: start } = replay.scenery;
  const [road, lanes] = [lines.road, lines.lane].map((some) => {
    const path = new Path2D();
    for (const line of some) line.forEach(([x, y], at) => path[at ? "lineTo" : "moveTo"](x / 10, y / 10));
    return path;
  });
  document.getElementById("ramp").style.background = `linear-gradient(to right, ${ramp})`;
  document.getElementById("people").hidden = !replay.frames.some(([, rows]) => rows.some((row) => row[7]));

  function stroke(pen, path, colour, lineWidth) {
    Object.assign(pen, { strokeStyle: colour, lineWidth });
    pen.stroke(path);
  }

  function drawCar(pen, { x, y, heading, rest: [kmh, length, overridden, person] }) {
    pen.save();
    pen.translate(x, y);
    pen.rotate(heading);
    pen.fillStyle = person ? colours.person : ramp[Math.min(kmh, ramp.length - 1)];
    pen.fillRect(-length / 20, -width / 2, length / 10, width);
    pen.fillStyle = "#0007";
    pen.fillRect(length / 60, -width / 2 + 0.2, 0.6, width - 0.4);
    if (overridden) stroke(pen, new Path2D("M3.4 0A3.4 3.4 0 1 0 -3.4 0A3.4 3.4 0 1 0 3.4 0"), colours.shield, 0.45);
    pen.restore();
  }

  return {
    clock(tick) {
      const seconds = tick / replay.ticks_per_second;
      return start === null ? `${seconds.toFixed(1)} s` : new Date(1000 * (start + seconds)).toISOString().slice(11, 19);
    },
    draw(pen, cars, tick, pixel) {
      pen.fillStyle = colours.ground;
      pen.fillRect(...replay.extent);
      pen.lineJoin = "round";
      stroke(pen, road, colours.road, 3.7);
      stroke(pen, lanes, colours.lane, 0.12);
      for (const [name, x, y] of arms) {
        pen.save();
        pen.transform(-pixel, 0, 0, -pixel, x, y);
        Object.assign(pen, { fillStyle: "#333", font: "14px sans-serif", textAlign: "center", textBaseline: "middle" });
        pen.fillText(name, 0, 0);
        pen.restore();
      }
      const [, shown] = aspects.findLast(([at]) => at <= tick);
      stopLines.forEach(([x, y, toX, toY], at) => stroke(pen, new Path2D(`M${x} ${y}L${toX} ${toY}`), colours[shown[at]], 0.8));
      for (const car of cars) drawCar(pen, car);
      for (const [at, x, y] of replay.events) {
        const age = (tick - at) / replay.ticks_per_second;
        if (age >= 0 && age < 2) stroke(pen, new Path2D(`M${x - 2} ${y - 2}l4 4m0 -4l-4 4`), colours.crash, 0.9);
      }
    },
  };
}
