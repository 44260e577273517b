"""The pass over a Tenant, and its deletion."""
