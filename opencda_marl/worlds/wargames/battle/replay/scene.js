// The rest of a unit's row: strength and morale (%), whether it hits, its order and its command.
function scene(replay) {
  const { units, colours, orders, commands, range, arc } = replay.scenery;
  const setRow = unitTable(replay.scenery);

  function drawArc(pen, { id, x, y, heading, rest: [, , hits] }) {
    pen.fillStyle = colours[units[id].side] + (hits ? "46" : "18");
    pen.beginPath();
    pen.moveTo(x, y);
    pen.arc(x, y, range, heading - arc, heading + arc);
    pen.fill();
  }

  function drawUnit(pen, { id, x, y, heading, rest: [strength, morale] }, pixel) {
    pen.save();
    pen.translate(x, y);
    pen.scale(pixel, pixel);
    [[strength, colours[units[id].side]], [morale, "#e6a700"]].forEach(([percent, colour], bar) => {
      for (const [share, fill] of [[100, "#fff"], [percent, colour]]) {
        pen.fillStyle = fill;
        pen.fillRect(-13, 22 - 4 * bar, 0.26 * share, 3);
      }
    });
    pen.save();
    pen.scale(1, -1);
    Object.assign(pen, { fillStyle: "#1d2129", font: "11px system-ui", textAlign: "center" });
    if (units.length <= 16) pen.fillText(units[id].name, 0, 27);
    pen.restore();
    pen.rotate(heading);
    pen.fillStyle = colours[units[id].side];
    pen.fill(new Path2D("M-3 13H2L8 0L2 -13H-3Z"));
    pen.restore();
  }

  function describe(present) {
    const rows = new Map(present.map(({ id, rest }) => [id, rest]));
    units.forEach((_, id) => {
      const [strength, morale, , order, command] = rows.get(id) ?? [];
      const chain = [commands[command], orders[order]].filter(Boolean).join("\n→ ");
      setRow(id, rows.has(id) ? [chain, `${strength}%`, `${morale}%`] : ["gone", "", ""]);
    });
  }

  return {
    clock: (tick) => `tick ${Math.floor(tick)}`,
    draw(pen, present, tick, pixel) {
      drawLand(pen, replay, pixel);
      for (const unit of present) drawArc(pen, unit);
      for (const unit of present) drawUnit(pen, unit, pixel);
      describe(present);
    },
  };
}
