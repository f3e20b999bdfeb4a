from pathlib import Path

from graphql import build_schema, is_introspection_type, is_object_type, is_specified_scalar_type

from api.graphql.schema import export_schema, schema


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


def test_whatever_has_an_id_is_a_node():
    kinds = [kind for kind in build_schema(export_schema()).type_map.values() if is_object_type(kind)]

    assert [kind.name for kind in kinds if "id" in kind.fields and "Node" not in map(str, kind.interfaces)] == []


def test_the_export_lacks_only_what_a_gateway_needs():
    served, exported = schema._schema, build_schema(export_schema())

    missing = served.type_map.keys() - exported.type_map.keys()
    assert {name for name in missing if not name.startswith(("_", "link__"))} == set()
    assert served.query_type.fields.keys() - exported.query_type.fields.keys() == {"_service", "_entities"}
