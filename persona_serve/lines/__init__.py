"""A writer's files: the sheet of lines, and the questions that check it."""
