from pathlib import Path

from graphql import build_schema, is_introspection_type, is_specified_scalar_type

from api.graphql.schema import export_schema


def test_the_exported_schema_is_up_to_date():
    assert (Path(__file__).parents[2] / "schema.graphql").read_text() == export_schema(), "Run: make schema"


def test_every_type_field_argument_and_value_is_described():
    described = {}
    for name, kind in build_schema(export_schema()).type_map.items():
        if not is_introspection_type(kind) and not is_specified_scalar_type(kind):
            described[name] = kind.description
            for part, member in (getattr(kind, "fields", None) or getattr(kind, "values", {})).items():
                described[f"{name}.{part}"] = member.description
                for argument, given in getattr(member, "args", {}).items():
                    described[f"{name}.{part}({argument})"] = given.description

    assert "Asset.upstream(depth)" in described
    assert [name for name, description in described.items() if not description] == []
