import sys

from lssdet_edge.cli import main

sys.exit(main())
