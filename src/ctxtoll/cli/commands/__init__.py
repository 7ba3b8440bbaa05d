"""One file for each command. It exposes `command`, and imports what it draws with only when it draws."""
