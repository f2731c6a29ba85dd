"""Keeps small facts in files beside the folders that they describe."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def load_record(file: Path) -> dict[str, Any]:
    """Returns the facts in a file. One that is missing, or was cut short by a kill, holds none."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def save_record(file: Path, facts: Mapping[str, object]) -> None:
    file.write_text(json.dumps(facts))
