"""Export, restore, pruning and rereading."""
