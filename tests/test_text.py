import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kazanpy.text import decode_text

WESTERN = bytes(range(128, 256)).decode("cp1252", "ignore")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@settings(derandomize=True, deadline=None)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_unicode_is_never_mistaken(encoding, text):
    """But for a NUL, with which UTF-16's byte-order mark is that of UTF-32."""
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("form", ["{}", "o {}\n", "# coding: koi8-r\nnewmtl a{}b"])
def test_each_character_of_windows_1252(form):
    for text in map(form.format, WESTERN):
        assert decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_one_name_at_the_end_of_a_long_file(encoding):
    text = "v 0 0 0\n" * 1_400_000 + "o cœur"
    assert decode_text(text.encode(encoding)).endswith("0\no cœur")


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_stray_bytes_and_line_ends(mark):
    lines = decode_text(mark + b"a\r\n# \x81\xff\rb\n").split("\n")
    assert lines[0] == "a" and lines[2:] == ["b", ""]
