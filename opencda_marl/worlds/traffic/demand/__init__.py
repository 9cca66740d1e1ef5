"""Which cars arrive, where and when."""
