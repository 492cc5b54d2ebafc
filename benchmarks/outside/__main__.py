"""The far side of `call`: run one rival on one thread, with its telemetry off."""

import importlib
import json
import os
import sys
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

_NO_TELEMETRY = "NML_DISABLE_USAGE_LOGGING", "NML_DISABLE_USER_ANALYTICS", "DO_NOT_TRACK"

if __name__ == "__main__":
    rival, folder, arguments = sys.argv[1:]
    os.environ.update(dict.fromkeys(_NO_TELEMETRY, "1"), OMP_NUM_THREADS="1")
    module = importlib.import_module(f".{rival}", __package__)
    frame = pd.read_parquet(Path(folder, "frame.parquet"))
    with threadpool_limits(1):
        result = module.run(frame, **json.loads(arguments))
    Path(folder, "result.json").write_text(json.dumps(result))
