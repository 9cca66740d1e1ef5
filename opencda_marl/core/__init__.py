"""The contracts between worlds, policies and learners. Nothing at this level imports torch."""
