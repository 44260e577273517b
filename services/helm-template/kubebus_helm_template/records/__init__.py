"""What the summaries of a cluster have recorded: what each has deployed, whose it is, and what it waits for."""
