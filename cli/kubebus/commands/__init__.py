"""One module for each command or family of commands. Heavy imports wait until a command runs."""
