"""The ways in: GraphQL, OpenLineage intake and the command line."""
