from opencda_marl.storage.folders import locked as locked
from opencda_marl.storage.folders import move_aside as move_aside
from opencda_marl.storage.folders import require_writable as require_writable
from opencda_marl.storage.folders import write_new as write_new
