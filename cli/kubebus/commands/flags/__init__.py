"""The flags and arguments that several commands share."""
