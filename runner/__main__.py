"""`python -m runner`."""

from runner.commands.main import main

raise SystemExit(main())
