"""The parts of a profile's spec. Text fields may still be templates here."""
