"""What ctxtoll keeps: the ledger's format, and the ways into and out of it. It knows nothing of the client's files."""
