"""Where runs are kept. docs/store.md gives the format, and why a crash cannot harm it."""
