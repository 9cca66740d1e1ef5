// The rest of a unit's row: strength and morale (%), whether it hits, its order and its command.
function scene(replay) {
  const { land, units, colours, orders, commands, range, arc } = replay.scenery;
  const [, , width, height] = replay.extent;
  const table = document.querySelector("#units table"), header = table.insertRow();
  for (const title of ["Unit", "Order", "Strength", "Morale"]) header.appendChild(document.createElement("th")).textContent = title;
  const cells = units.map(({ name, side }) => {
    const row = table.insertRow();
    Object.assign(row.insertCell(), { textContent: name, style: `color: ${colours[side]}` });
    return [row.insertCell(), row.insertCell(), row.insertCell()];
  });
  cells.forEach(([order]) => (order.style.whiteSpace = "pre-line"));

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
    cells.forEach((row, id) => {
      const [strength, morale, , order, command] = rows.get(id) ?? [];
      const chain = [commands[command], orders[order]].filter(Boolean).join("\n→ ");
      const texts = rows.has(id) ? [chain, `${strength}%`, `${morale}%`] : ["gone", "", ""];
      row.forEach((cell, column) => (cell.textContent = texts[column]));
    });
  }

  return {
    clock: (tick) => `tick ${Math.floor(tick)}`,
    draw(pen, present, tick, pixel) {
      const [across, up] = [width / land[0].length, height / land.length];
      land.forEach((row, j) => row.forEach((colour, i) => {
        pen.fillStyle = colour;
        pen.fillRect(i * across, j * up, across + pixel, up + pixel);
      }));
      for (const unit of present) drawArc(pen, unit);
      for (const unit of present) drawUnit(pen, unit, pixel);
      describe(present);
    },
  };
}
