from api.graphql.schema import export_schema


def schema_command() -> None:
    """Print the GraphQL schema."""
    print(export_schema(), end="")
