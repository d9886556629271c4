from lorewright.llm.schemas import LENGTHS, SHAPE, reduced


def test_fields_named_like_keywords_survive_and_optional_ones_may_be_null():
    schema = {
        "type": "object",
        "title": "Fact",
        "properties": {"pattern": {"type": "string", "pattern": "^a"}, "title": {"const": "x"}},
        "required": ["pattern"],
    }
    assert reduced(schema, SHAPE) == {
        "type": "object",
        "properties": {"pattern": {"type": "string"}, "title": {"anyOf": [{"enum": ["x"]}, {"type": "null"}]}},
        "required": ["pattern", "title"],
        "additionalProperties": False,
    }


def test_definitions_and_alternatives_are_reduced_too():
    schema = {"$defs": {"n": {"type": "integer", "maximum": 3}}, "oneOf": [{"$ref": "#/$defs/n"}]}
    assert reduced(schema, SHAPE) == {
        "$defs": {"n": {"type": "integer", "description": "At most 3."}},
        "anyOf": [{"$ref": "#/$defs/n"}],
    }


def test_a_length_too_long_for_a_grammar_is_said_in_words():
    schema = {"type": "string", "description": "The scene.", "maxLength": 4000}
    assert reduced(schema, SHAPE | LENGTHS) == {"type": "string", "description": "The scene. At most 4000 characters."}
