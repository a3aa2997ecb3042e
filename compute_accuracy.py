"""Score a file of predictions with the command line of JHU's CS 475. See docs/bayes.md."""

import sys

from halfseen.cli.course import accuracy, run_script

sys.exit(run_script(accuracy, sys.argv[1:]))
