"""Name prefixes that mean something to the runtime."""

FLEX_CUSTOM_CODE_PREFIX = "Flex"
VALIDATION_SUBGRAPH_NAME_PREFIX = "VALIDATION:"


def is_flex_op(custom_name: str | None) -> bool:
    """Whether a custom operator is really a TensorFlow one, which needs full TensorFlow to run."""
    return (custom_name or "").startswith(FLEX_CUSTOM_CODE_PREFIX)


def is_validation_subgraph(name: str | None) -> bool:
    """Whether a subgraph only serves to test accelerators."""
    return (name or "").startswith(VALIDATION_SUBGRAPH_NAME_PREFIX)
