"""What a profile decides: which clusters take a change now, what their summaries say, and its own status."""
