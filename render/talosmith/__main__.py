import sys

from talosmith.cli import main

sys.exit(main())
