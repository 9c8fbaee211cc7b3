import sys

from pymodels.cli import command

sys.exit(command())
