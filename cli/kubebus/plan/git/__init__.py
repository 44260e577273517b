"""The two sides of a plan, from git. Nothing here changes the checkout, its index or its objects."""
