"""Runs users' Lua, in a process of its own and within limits."""
