"""The lines in which the harness reports: a token, a kind, a message and a behaviour."""


def format_record(token: str, kind: str, message: str, behaviour: str) -> bytes:
    fields = (field.encode("utf-8", "backslashreplace").hex() for field in (kind, message, behaviour))
    # The leading newline cuts off anything that the program wrote to the same pipe.
    return f"\n{token},{','.join(fields)}\n".encode()


def read_records(token: str, written: bytes) -> list[tuple[str, str, str]]:
    """Lines without this run's token are the program's, and count for nothing."""
    records = []
    for line in written.split(b"\n")[:-1]:
        if line.startswith(token.encode()):
            try:
                kind, message, behaviour = (bytes.fromhex(x).decode() for x in line.decode().split(",")[1:])
            except ValueError:
                continue
            records.append((kind, message, behaviour))
    return records
