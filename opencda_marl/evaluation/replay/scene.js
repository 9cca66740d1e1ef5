// Every agent as a dot.
function scene(replay) {
  const { colours, radius } = replay.scenery;
  return {
    clock: (tick) => `tick ${Math.round(tick)}`,
    draw(pen, dots, tick, pixel) {
      pen.fillStyle = colours.ground;
      pen.fillRect(...replay.extent);
      pen.fillStyle = colours.dot;
      for (const { x, y } of dots) {
        pen.beginPath();
        pen.arc(x, y, radius * pixel, 0, 2 * Math.PI);
        pen.fill();
      }
    },
  };
}
