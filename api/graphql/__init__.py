"""The GraphQL API.

Each type declares its fields over a plain object from `domain`, which resolvers take as their first argument.
"""

# Strawberry registers an enum where it first meets it, so the described ones must come first.
from api.graphql.common import enums as enums
