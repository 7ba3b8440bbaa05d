"""What caused the bill: every dollar of `usage`, given to what was in the context."""
