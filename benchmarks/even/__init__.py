"""Every command and task, through the CLI and through Python, at a usual size and at ten times that."""
