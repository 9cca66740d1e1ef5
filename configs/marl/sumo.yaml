description: A SUMO scenario as it stands, with SUMO's own drivers, signals and priorities. It needs env.map.

driver: sumo
