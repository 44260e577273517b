"""Argo CD's own objects, read and edited as its clients do, so that no server is needed."""
