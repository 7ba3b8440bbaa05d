"""All that knows Claude Code's own formats. It only reads, and leaves storing and pricing to others."""
