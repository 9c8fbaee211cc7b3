"""Run the benchmarks and print their tables. Usage: python benchmarks/run.py [PART]..."""

import sys

import accuracy
import calibration
import checks
import curves
import designs
import discoveries
import features
import mixtures
import outcomes
import speed
import units
import verdicts

PARTS = (
    speed.PARTS | accuracy.PARTS | calibration.PARTS | discoveries.PARTS | designs.PARTS | curves.PARTS | outcomes.PARTS
)
PARTS |= mixtures.PARTS | features.PARTS
PARTS |= {"checks": checks.main, "spreads": verdicts.spreads, "shapes": verdicts.shapes, "units": units.main}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no part {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
