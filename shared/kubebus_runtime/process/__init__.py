"""What every service process needs: settings, logs, and orderly ends for tasks and child processes."""
