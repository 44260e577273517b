"""The Secrets that GitLab needs: those that the user gives, and those that the worker generates."""
