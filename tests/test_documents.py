"""Bytes are decoded to text without loss, and legacy encodings are noticed."""

import pytest
from conftest import write
from hypothesis import given
from hypothesis import strategies as st

from mentals.base import documents
from mentals.base.attachments import attach
from mentals.base.documents import decode, decode_blocks, encoding_of
from mentals.base.errors import UsageError

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))


@given(TEXTS)
def test_valid_utf8_is_always_utf8(text):
    document = decode(text.encode())
    assert document.text == text
    assert not document.is_legacy


@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]), st.binary())
def test_decoding_loses_no_byte(mark, data):
    if document := decode(mark + data):
        assert document.as_bytes() == mark + data


@pytest.mark.parametrize("text", ["café\rthé\r", '<?xml version="1.0" encoding="koi8-r"?> “é”'])
def test_nothing_in_a_legacy_text_chooses_another_encoding(text):
    document = decode(text.encode("cp1252"))
    assert document.text == text
    assert document.is_legacy


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("size", range(3, 9))
def test_a_block_ends_with_a_whole_character_and_a_whole_line_end(monkeypatch, encoding, size):
    monkeypatch.setattr(documents, "WHOLE_FILE_BYTES", size)
    text = "ok ✓ 😀😀😀😀 日本語\r\n\ufeffv1→v2\r\n" * 5
    with write("f", text.encode(encoding)).open("rb") as file:
        blocks = [block.text for block in decode_blocks(file)]
    assert "".join(blocks) == text
    assert not any(block.endswith("\r") for block in blocks)


@pytest.mark.parametrize("order", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_are_noticed_however_far_apart(monkeypatch, order):
    monkeypatch.setattr(documents, "WHOLE_FILE_BYTES", 20)
    path = write("f", (b"plain\n" * 20).join("café\n".encode(each) for each in order))
    with pytest.raises(UsageError, match="mixes encodings"):
        encoding_of(path)


def test_an_attachment_says_when_it_was_read_as_windows_1252():
    assert attach(write("a", "café".encode("cp1252")), str).remark == documents.LEGACY_REMARK
    assert attach(write("b", "ok ✓"), str).remark == ""
