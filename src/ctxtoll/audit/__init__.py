"""The floor as the client has it now: probing it, finding what could go, and lowering it. Its history is a report."""
