import sys

from longrule.cli import main

sys.exit(main())
