"""Who plays Red: scripts, frozen policies and the self-play league."""
