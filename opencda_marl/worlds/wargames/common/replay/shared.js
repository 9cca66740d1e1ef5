// The page has this script before each wargame's own scene.js.

// Builds the table of units, and returns a function that sets the three cells of a unit's row.
function unitTable({ units, colours }) {
  const table = document.querySelector("#units table"), header = table.insertRow();
  for (const title of ["Unit", "Order", "Strength", "Morale"]) header.appendChild(document.createElement("th")).textContent = title;
  const cells = units.map(({ name, side }) => {
    const row = table.insertRow();
    Object.assign(row.insertCell(), { textContent: name, style: `color: ${colours[side]}` });
    return [Object.assign(row.insertCell(), { style: "white-space: pre-line" }), row.insertCell(), row.insertCell()];
  });
  return (id, texts) => cells[id].forEach((cell, column) => (cell.textContent = texts[column]));
}

function drawLand(pen, { scenery: { land }, extent: [, , width, height] }, pixel) {
  const [across, up] = [width / land[0].length, height / land.length];
  land.forEach((row, j) => row.forEach((colour, i) => {
    pen.fillStyle = colour;
    pen.fillRect(i * across, j * up, across + pixel, up + pixel);
  }));
}
