"""What a pass reads of Argo CD's settings: its ConfigMaps, Secrets and projects."""
