"""Rivals that live in environments of their own, which `make rivals` builds.

Each has a module here with a function `run(frame, **arguments)`, whose result is JSON.
"""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

_CHECKOUT = Path(__file__).resolve().parents[2]


def call(rival: str, frame: pd.DataFrame, **arguments: Any) -> Any:
    """The result of a rival's `run`, from a process in its own environment."""
    python = _CHECKOUT / f".venv-{rival}" / "bin" / "python"
    if not python.exists():
        raise FileNotFoundError(f"{rival} has no environment: run `make rivals`")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(Path(folder, "frame.parquet"))
        command = [str(python), "-m", __name__, rival, folder, json.dumps(arguments)]
        done = subprocess.run(command, cwd=_CHECKOUT, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{rival} failed:\n{done.stderr}")
        return json.loads(Path(folder, "result.json").read_text())
