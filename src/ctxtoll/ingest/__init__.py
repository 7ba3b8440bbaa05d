"""Filling the ledger: which files to read, in how many processes, and when to commit."""
