"""What is happening on this machine now: its sessions and its burn. History is left to `reports`."""
