"""Intake from OpenLineage's Kafka topic."""
