"""Describe and vet the values that a program returns."""

_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_SHOWN_CHARACTERS = 200
_DECIMAL_BITS = 10_000  # Python refuses to write much longer integers in decimal.
_ODD_NUMBER = -7_046_029_254_386_353_131
_STRANGERS = (object(), _ODD_NUMBER, 0.7046029254386353, "\0?", [object()], (object(),), {0: object()})


def describe(value: object, parents: tuple[int, ...] = ()) -> str:
    """Like `repr`, but free of addresses and of the order of sets and dictionaries."""
    if type(value) is int and value.bit_length() > _DECIMAL_BITS:
        return hex(value)
    if type(value) in _SCALARS:
        return repr(value)
    if id(value) in parents:
        return "..."
    parents = (*parents, id(value))
    if isinstance(value, dict):
        pairs = (f"{describe(key, parents)}: {describe(item, parents)}" for key, item in value.items())
        return "{" + ", ".join(sorted(pairs)) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        items = [describe(item, parents) for item in value]
        if isinstance(value, list):
            return f"[{', '.join(items)}]"
        if isinstance(value, tuple):
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        return "{" + ", ".join(sorted(items)) + "}" if items else "set()"
    if " at 0x" not in (text := repr(value)):
        return text
    attributes = getattr(value, "__dict__", None)
    return f"<{type(value).__name__}{' ' + describe(attributes, parents) if attributes else ''}>"


def shorten(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


def fingerprint(text: str) -> str:
    """Short, yet different for long texts that start alike."""
    if (short := shorten(text)) == text:
        return text
    import hashlib

    return short + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def equals_anything(value: object, trusted: tuple[str, ...] = ()) -> bool:
    """Whether the value, or something in it, claims to equal what it cannot have been built to equal."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if type(item) in _SCALARS or id(item) in seen or str(type(item).__module__).startswith(trusted):
            continue
        seen.add(id(item))
        if any(_claims_equality(item, stranger) for stranger in _STRANGERS):
            return True
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list | tuple | set | frozenset):
            pending += item
    return False


def _claims_equality(item: object, stranger: object) -> bool:
    try:
        return bool(item == stranger)
    except Exception:
        return False
