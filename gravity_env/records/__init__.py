"""Game records: writing them, reading them, and stepping through them."""
