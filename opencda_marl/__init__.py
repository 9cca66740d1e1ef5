"""Multi-agent reinforcement learning at an unsignalised intersection."""

from opencda_marl import released

__version__ = "0.2.0"

released.install()
