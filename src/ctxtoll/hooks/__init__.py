"""What the client runs. Each module has `run(payload)`; `entry` reads the payload, picks the module and prints."""
