"""`kubebus plan`: what a change in git would do to every cluster. `render --diff` shares its result and reports."""
