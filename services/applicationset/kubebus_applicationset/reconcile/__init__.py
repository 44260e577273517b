"""The passes over CDPipelines and over their Stages."""
