"""Drive one episode with an exported policy, without torch: python drive_onnx.py MODEL.onnx"""

import json
import os
import sys

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read as onnxruntime loads

import numpy as np
import onnxruntime

from opencda_marl.envs import IntersectionEnv

session = onnxruntime.InferenceSession(sys.argv[1])
description = json.loads(session.get_modelmeta().custom_metadata_map["description"])
env = IntersectionEnv(**description["environment"]["arguments"])

observations, _ = env.reset(seed=0)
while env.agents:
    rows = np.stack([observations[car] for car in env.agents])
    (speeds_kmh,) = session.run(["action"], {"observation": rows})
    observations, *_ = env.step(dict(zip(env.agents, speeds_kmh, strict=True)))
print(json.dumps(env.metrics))
