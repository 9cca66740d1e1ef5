"""Users' own worlds: Gymnasium and PettingZoo environments, and bare `World` classes."""
