"""A stand-in for a CARLA server, on loopback, that the real client library can drive.

It proves our calls, controllers and clean-up. It says nothing of CARLA's own physics.
"""
