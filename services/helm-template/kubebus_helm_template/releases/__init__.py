"""The `Helm` feature: which releases to install, upgrade, repair, hand over or uninstall."""
