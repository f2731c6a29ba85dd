"""ghconv whose waiting jobs look twenty times as often, since a chaos run has hours of traffic in minutes.

Usage: python -m bench.hurried COMMAND...
"""

from dataclasses import replace

from ghconv.cli.main import main
from ghconv.features.jobs import pacing


def hurry():
    pace_of = pacing.pace_of

    def hurried(*arguments):
        pace = pace_of(*arguments)
        return replace(pace, pause=pace.pause / 20)

    pacing.pace_of = hurried


if __name__ == "__main__":
    hurry()
    main()
