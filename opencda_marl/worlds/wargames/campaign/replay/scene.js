// The rest of a unit's row: strength and morale (%), whether it hits, its order and its brigade's
// (an objective, or -1), and whether the enemy sees it.
function scene(replay) {
  const { units, brigades, objectives, holders, scores, colours, range, arc, holding, sight } = replay.scenery;
  const [, , size] = replay.extent, viewer = document.getElementById("fog");
  const sideOf = ({ id }) => units[id].side, layer = document.createElement("canvas");
  const setRow = unitTable(replay.scenery);
  viewer.onchange = () => draw();

  function disc(pen, { x, y }, radius) {
    pen.moveTo(x + radius, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  }

  function drawFog(pen, present) {
    const lookouts = present.filter((unit) => !viewer.value || sideOf(unit) === viewer.value);
    Object.assign(layer, { width: pen.canvas.width, height: pen.canvas.height });
    const fog = layer.getContext("2d");
    fog.setTransform(pen.getTransform());
    fog.fillStyle = viewer.value ? "#282c3490" : "#282c3446";
    fog.fillRect(0, 0, size, size);
    Object.assign(fog, { globalCompositeOperation: "destination-out", fillStyle: "#000" });
    for (const unit of lookouts) disc(fog, unit, sight);
    fog.fill();
    for (const side in colours) {
      pen.beginPath();
      for (const unit of lookouts) if (sideOf(unit) === side) disc(pen, unit, sight);
      pen.fillStyle = colours[side] + "16";
      pen.fill();
    }
    pen.save();
    pen.resetTransform();
    pen.drawImage(layer, 0, 0);
    pen.restore();
  }

  function drawObjective(pen, objective, holder, pixel) {
    const colour = { 1: colours.blue, "-1": colours.red }[holder] ?? "#5a5a5a";
    pen.beginPath();
    disc(pen, objective, holding);
    Object.assign(pen, { fillStyle: colour + "32", strokeStyle: colour, lineWidth: 2 * pixel });
    pen.fill();
    pen.stroke();
    pen.save();
    pen.translate(objective.x, objective.y + holding + 5 * pixel);
    pen.scale(pixel, -pixel);
    Object.assign(pen, { fillStyle: "#1d2129", font: "600 13px system-ui", textAlign: "center" });
    pen.fillText(`${objective.name} ${objective.worth.toFixed(2)}`, 0, 0);
    pen.restore();
  }

  function drawArrow(pen, from, to, colour, width, pixel, dashes = []) {
    const length = Math.hypot(to.x - from.x, to.y - from.y) / pixel, head = 6 + 1.5 * width;
    if (length < 2 * head) return;
    pen.save();
    pen.translate(from.x, from.y);
    pen.rotate(Math.atan2(to.y - from.y, to.x - from.x));
    pen.scale(pixel, pixel);
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width });
    pen.setLineDash(dashes);
    pen.stroke(new Path2D(`M0 0H${length - head}`));
    pen.fill(new Path2D(`M${length} 0l${-head} ${head / 2}v${-head}Z`));
    pen.restore();
  }

  function drawOrders(pen, present, pixel) {
    const commanded = new Map();
    for (const unit of present) {
      const brigade = brigades[unit.id];
      if (unit.rest[4] >= 0) commanded.set(brigade, [...(commanded.get(brigade) ?? []), unit]);
    }
    for (const members of commanded.values()) {
      const mean = (axis) => members.reduce((sum, unit) => sum + unit[axis], 0) / members.length;
      drawArrow(pen, { x: mean("x"), y: mean("y") }, objectives[members[0].rest[4]], colours[sideOf(members[0])] + "46", 7, pixel);
    }
    for (const unit of present) {
      const [, , , order, command] = unit.rest, detached = command >= 0 && order !== command;
      if (order >= 0) drawArrow(pen, unit, objectives[order], colours[sideOf(unit)] + "c8", 1.2, pixel, detached ? [5, 4] : []);
    }
  }

  function drawUnit(pen, unit, pixel) {
    const { x, y, heading, rest: [strength, , hits] } = unit, front = 3 + 0.8 * Math.sqrt(strength);
    pen.fillStyle = colours[sideOf(unit)] + "40";
    pen.beginPath();
    pen.moveTo(x, y);
    if (hits) pen.arc(x, y, range, heading - arc, heading + arc);
    pen.fill();
    pen.save();
    pen.translate(x, y);
    pen.scale(pixel, pixel);
    pen.rotate(heading);
    const shape = new Path2D(`M-3 ${front}H2L7 0L2 ${-front}H-3Z`);
    Object.assign(pen, { fillStyle: colours[sideOf(unit)], strokeStyle: "#fff", lineWidth: 0.8 });
    pen.fill(shape);
    pen.stroke(shape);
    pen.restore();
  }

  function describe(present, own, shown, tick) {
    const [blue, red] = scores[Math.floor(tick)];
    document.getElementById("score").textContent = `Score so far: Blue ${blue.toFixed(3)}, Red ${red.toFixed(3)}`;
    const rows = new Map(present.map((unit) => [unit.id, unit]));
    units.forEach((_, id) => {
      const unit = rows.get(id), [strength, morale, , order, command] = unit?.rest ?? [];
      const [given, passed] = [objectives[command]?.name, objectives[order]?.name];
      const told = given && given !== passed ? `${passed} (brigade: ${given})` : passed ?? "";
      const texts = !unit ? ["gone", "", ""] : shown.includes(unit) ? [own.includes(unit) ? told : "", `${strength}%`, `${morale}%`] : ["unseen", "", ""];
      setRow(id, texts);
    });
  }

  return {
    clock: (tick) => `tick ${Math.floor(tick)}`,
    draw(pen, present, tick, pixel) {
      const [, held] = holders.findLast(([at]) => at <= tick);
      drawLand(pen, replay, pixel);
      const own = present.filter((unit) => !viewer.value || sideOf(unit) === viewer.value);
      const shown = present.filter((unit) => own.includes(unit) || unit.rest[5]);
      drawFog(pen, present);
      objectives.forEach((objective, number) => drawObjective(pen, objective, held[number], pixel));
      drawOrders(pen, own, pixel);
      for (const unit of shown) drawUnit(pen, unit, pixel);
      describe(present, own, shown, tick);
    },
  };
}
