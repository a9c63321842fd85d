"""An export from end to end: plan, make the files that are not there yet, describe them, publish."""
