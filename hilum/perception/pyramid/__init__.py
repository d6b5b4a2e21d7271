"""The papers' pyramid network: its description, its stored folder, and reading with it."""
