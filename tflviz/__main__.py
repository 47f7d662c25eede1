"""`python -m tflviz` is the command `tflviz`."""

import sys

from tflviz.cli import main

sys.exit(main())
