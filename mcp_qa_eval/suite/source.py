"""A file's text, with what it takes to write the same bytes back."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from mcp_qa_eval.core.text import encoding_of, read_bytes
from mcp_qa_eval.suite.tree import Mistake

YAML_SUFFIXES = (".yaml", ".yml")
_BOM = "\ufeff"
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
_DECLARED = re.compile(rb"<\?xml[^>]{0,80}encoding\s*=\s*[\"']([\w.-]+)")


@dataclass(frozen=True)
class Source:
    text: str
    """With its own line ends, and without a byte order mark."""
    encoding: str
    mark: str
    is_xml: bool

    @property
    def mixes_encodings(self) -> bool:
        return self.encoding == "cp1252" and _UTF8_LETTER.search(self.encode()) is not None

    def encode(self) -> bytes:
        return (self.mark + self.text).encode(self.encoding)


def load(path: Path) -> Source:
    return decode(read_bytes(path), path.suffix.lower())


def decode(data: bytes, suffix: str) -> Source:
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Mistake(line, f"The file is not text (at byte {error.start}). Save it as UTF-8.") from error
    bare = text.lstrip(_BOM)
    is_xml = suffix == ".xml" or (suffix not in YAML_SUFFIXES and bare.lstrip().startswith("<"))
    return Source(bare, encoding, text[: len(text) - len(bare)], is_xml)


def _encoding(data: bytes) -> str:
    """A codec that neither drops nor adds a byte order mark."""
    match encoding := encoding_of(data):
        case "utf-8-sig":
            return "utf-8"
        case "utf-16" | "utf-32":
            return encoding + ("-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be")
        case "utf-8" if data.isascii() and (found := _DECLARED.search(data[:200])):
            # So that what is written back is true to the declaration.
            return encoding if found[1].lower().startswith(b"utf") else "ascii"
        case "cp1252":
            return _declared(data) or encoding
    return encoding


def _declared(data: bytes) -> str | None:
    """Editors change the encoding and leave the declaration, so only a legacy one that fits is believed."""
    if not (found := _DECLARED.search(data[:200])):
        return None
    try:
        name = codecs.lookup(found[1].decode()).name
        data.decode(name)
    except (LookupError, ValueError):
        return None
    # Files that say Latin-1 hold Windows-1252's quotes and dashes.
    return None if name.startswith(("utf", "raw", "unicode")) or name == "iso8859-1" else name
