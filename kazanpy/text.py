"""Users' text, however it was saved."""

import codecs

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # Latin-1 takes any bytes at all.


def decode_text(data: bytes) -> str:
    """With plain line ends and no byte-order mark."""
    from charset_normalizer import from_bytes  # Slow to import, and not every program reads text.

    # With no sample to judge, the first encoding that fits is taken. Judging by how much the text
    # looks like prose would garble a short file's names.
    matches = from_bytes(
        data.removeprefix(codecs.BOM_UTF8),
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,
    )
    return str(matches.best()).replace("\r\n", "\n").replace("\r", "\n")
