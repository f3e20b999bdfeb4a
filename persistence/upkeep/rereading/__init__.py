"""Reads the stored events again under today's rules, for an upgrade, `rebuild` and `forget` alike.

Records only ever merge, so nothing can be taken out of them. Instead the events go through the write path once more,
into a draft of the tables, while the live ones go on serving. `stages.py` has the order of the work.
"""
