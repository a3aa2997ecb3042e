"""Train or test naive Bayes with the command line of JHU's CS 475. See docs/bayes.md."""

import sys

from halfseen.cli.course import classify, run_script

sys.exit(run_script(classify, sys.argv[1:]))
