"""OpenDRIVE: any junction of a file as routes, and the built-in junction as a file."""
