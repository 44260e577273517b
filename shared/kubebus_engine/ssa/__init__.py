"""Server-side apply, diff and delete. Syncs, workers and drift checks all go through this package."""
