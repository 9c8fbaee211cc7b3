import sys

from pymodels.cli import main

sys.exit(main())
