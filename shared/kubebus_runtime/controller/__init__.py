"""A worker's process: takes messages from its queue, and runs a pass for each."""
