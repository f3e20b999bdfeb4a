"""Commands that find lineage themselves, and report it as any producer would."""
