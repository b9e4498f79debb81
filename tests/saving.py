"""Ways in which editors and systems save the same text."""

import codecs
import re

SAVED_AS = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: re.sub(r"(?m)^ +| (?==)", "\t", text).encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}
COMPOSED, DECOMPOSED = "caf\u00e9 noir", "cafe\u0301 noir"


def save(folder, files, encode=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(text))
