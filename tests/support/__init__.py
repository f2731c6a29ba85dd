"""What the tests share: a team that runs ghconv, stand-ins, and checks against GitHub's description."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
