class NotUnderstoodError(Exception):
    """SQL whose lineage cannot be told. The message is the cause, as a clause without a full stop."""
