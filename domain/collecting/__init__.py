"""What the collectors find, and the OpenLineage events that tell it."""
