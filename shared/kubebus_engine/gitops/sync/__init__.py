"""A sync operation: its plan, its writes, and the state machine that can be resumed from saved results."""
