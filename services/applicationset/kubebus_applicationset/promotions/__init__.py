"""The rules of delivery, from a new tag to a verified one. Pure functions, which the commands use too."""
