"""What declarations would change, and what that would break. Nothing here is stored."""
