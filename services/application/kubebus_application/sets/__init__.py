"""From an ApplicationSet to its Applications. It writes nothing, so `kubebus render` uses it too."""
