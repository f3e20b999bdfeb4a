"""Blanks passwords, tokens and keys. Each function takes linear time, and leaves its own result unchanged."""
