"""This module makes small PDF and PNG files."""

import io
import struct
import zlib

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def pdf(*pages):
    def named(**fields):
        values = {k: NameObject(v) if isinstance(v, str) else v for k, v in fields.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, data = PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(300, 300), DecodedStreamObject()
        font = named(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
        page[NameObject("/Resources")] = named(Font=named(F=font))
        content.set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(data)
    return data.getvalue()


def png(grey=0):
    """Return an image of one pixel."""
    chunks = [
        b"IHDR" + struct.pack(">IIB4x", 1, 1, 8),
        b"IDAT" + zlib.compress(bytes([0, grey])),
        b"IEND",
    ]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
