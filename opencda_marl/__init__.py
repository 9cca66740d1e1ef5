"""Multi-agent reinforcement learning at an unsignalised intersection."""

__version__ = "0.2.0"
