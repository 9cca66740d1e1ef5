"""The colours of a replay. `RAMP` has one for each speed in km/h."""

from matplotlib import colormaps
from matplotlib.colors import to_hex

COLOURS = {
    "ground": "#e4ebdf",
    "road": "#3b4048",
    "lane": "#596069",
    "shield": "#ff3df2",
    "crash": "#ff2d20",
    "person": "#58b0ff",
    "sign": "#ffffff",
    "green": "#19e05a",
    "yellow": "#ffd21f",
    "red": "#ff4a3d",
}
NETWORK_CRASH = "#0b3fd1"  # seen from afar, a red cross would look like a queue
RAMP = [to_hex(colormaps["RdYlGn"](0.1 + 0.8 * kmh / 65)) for kmh in range(66)]
