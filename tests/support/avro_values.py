"""Hypothesis strategies for Avro schemas."""

from hypothesis import strategies as st

SIMPLE = {
    "null": st.none(),
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-(2**63), 2**63 - 1]),
    "string": st.text(max_size=5),
    "bytes": st.binary(max_size=20),
}


def values_of(schema):
    """Anything that an Avro schema allows."""
    if isinstance(schema, str):
        return SIMPLE[schema]
    if isinstance(schema, list):
        return st.one_of(map(values_of, schema))
    match schema["type"]:
        case "record":
            return st.fixed_dictionaries(
                {f["name"]: values_of(f["type"]) for f in schema["fields"]}
            )
        case "enum":
            return st.sampled_from(schema["symbols"])
        case "array":
            return st.lists(values_of(schema["items"]), max_size=2)
        case "map":
            return st.dictionaries(SIMPLE["string"], values_of(schema["values"]), max_size=2)
    return SIMPLE[schema["type"]]
