"""Drawing reports in a terminal. Nothing is computed here."""
