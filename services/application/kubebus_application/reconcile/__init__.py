"""The passes over an Application, an ApplicationSet and an AppProject."""
