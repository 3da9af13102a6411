"""One module for each `persona` command. Each imports its heavy dependencies only when it runs."""
