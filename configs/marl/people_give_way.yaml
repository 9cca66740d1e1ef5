_base_: people_all_way_stop
description: Human drivers who give way as they enter. For a roundabout, given as env.map.

env:
  people: {control: give_way}
