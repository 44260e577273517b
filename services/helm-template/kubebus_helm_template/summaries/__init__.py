"""What a summary decides: whether it may act now, and the order of its features."""
