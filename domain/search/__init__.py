"""How entities are found: their words, the terms that typed text stands for, and the order of hits."""
