# ruff: noqa: RUF001
import gzip
import random

import pytest

from longrule.core.errors import UsageError
from longrule.readers import text as textfiles
from longrule.readers.json_values import read_json
from longrule.readers.text import NotTextError, read_text

ENGLISH = "Zoë’s café is near the harbour.\nIt charges €3 — “a naïve price”, she says.\n"
RUSSIAN = "Паром уходит в полдень, и мельница стоит на берегу реки.\nВечером все возвращаются домой.\n"
JAPANESE = "船は正午に港を出ます。川のそばに古い水車小屋があります。\n夕方になると、みんな家に帰ります。\n"
POLISH = "Prom odpływa w południe, a stary młyn stoi nad rzeką.\nWieczorem wszyscy wracają już do domów.\n"
CZECH = "Přívoz odplouvá v poledne a starý mlýn stojí u řeky.\nVečer se všichni vracejí domů, protože prší.\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file.txt").write_bytes(content)
        return tmp_path / "file.txt"

    return save


@pytest.mark.parametrize("text", [ENGLISH, RUSSIAN, JAPANESE, "Plain.\n"], ids=["en", "ru", "ja", "ascii"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_in_every_form(saved, text, encoding):
    for mark in ("", "\ufeff"):
        for newline in ("\n", "\r\n", "\r"):
            raw = (mark + text.replace("\n", newline)).encode(encoding)
            assert read_text(saved(raw)) == text
            assert read_text(saved(gzip.compress(raw))) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ENGLISH, "cp1252"),
        (ENGLISH, "mac_roman"),
        ("café", "cp1252"),
        ("Plain text.\n" * 9000 + "It costs £5.", "cp1252"),
        ("Größere Bäume stehen überall. ¿Qué año es? À bientôt, garçon. São João.", "cp1252"),
        (RUSSIAN, "cp1251"),
        (JAPANESE, "shift_jis"),
        (POLISH, "cp1250"),
        (CZECH, "cp1250"),
        ("A tartalék kulcs a virágcserép alatt van. Az idős hölgy előző ősszel tűzhelyet vett.\n", "cp1250"),
        (
            "Atsarginis raktas yra po mėlynu vazonu. Senas malūnas stovi prie upės, o žmonės grįžta.\n",
            "cp1257",
        ),
        ("question,answer,document\nHow much?,£5,It costs £5.\n", "cp1252"),
    ],
    ids=lambda value: value[:9],
)
def test_legacy_encodings(saved, text, encoding):
    assert read_text(saved(text.encode(encoding))) == text


@pytest.mark.parametrize(
    "text",
    [
        "BMW builds cars.\n",
        "OTTO went home.\n",
        "\x1b[31mERROR\x1b[0m disk full\n",
        "<meta charset=koi8-r>Да",
        "~{<:Ky~}",
    ],
)
def test_utf8_that_looks_like_something_else(saved, text):
    assert read_text(saved(text.encode())) == text


@pytest.mark.parametrize(
    "raw",
    [
        bytes(100),
        b"%PDF-1.4 plain letters",
        random.Random(1).randbytes(5000),
        random.Random(2).randbytes(5000).replace(b"\0", b""),
        b"{\\rtf1 plain letters}",
    ],
    ids=["zeros", "pdf", "random", "no-zeros", "rtf"],
)
def test_binary_is_refused(saved, raw):
    with pytest.raises(NotTextError, match=r"file\.txt is .*UTF-8"):
        read_text(saved(raw))


@pytest.mark.parametrize(
    ("raw", "problem"),
    [
        (ENGLISH.encode() + b"caf\xe9", "broken character on line 3"),
        (ENGLISH.encode("utf-16")[:-1], "broken character on line 2"),
        (gzip.compress(ENGLISH.encode())[:-9], "damaged gzip"),
    ],
    ids=["mixed", "cut", "gzip"],
)
def test_damage_is_named_not_guessed_at(saved, raw, problem):
    with pytest.raises(UsageError, match=problem):
        read_text(saved(raw))


@pytest.mark.parametrize(("name", "problem"), [("typo", "does not exist"), ("", "is a folder")])
def test_a_path_that_is_no_file(tmp_path, name, problem):
    with pytest.raises(UsageError, match=problem):
        read_text(tmp_path / name)


def test_an_unreadable_file(saved, monkeypatch):
    def denied(*args):
        raise PermissionError(13, "Permission denied")

    path = saved(b"text")
    monkeypatch.setattr(type(path), "open", denied)
    with pytest.raises(UsageError, match="Permission denied"):
        read_text(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_counts_decompressed_bytes(saved, monkeypatch, pack):
    monkeypatch.setattr(textfiles, "MAX_BYTES", 1000)
    assert len(read_text(saved(pack(b"a" * 1000)))) == 1000
    with pytest.raises(UsageError, match="limit of 1,000 bytes"):
        read_text(saved(pack(b"a" * 1001)))


@pytest.mark.parametrize("padding", ["", " "])
def test_a_stray_zero_byte_is_not_taken_for_utf16(saved, padding):
    assert read_text(saved(f"{ENGLISH}\0{padding}".encode())) == ENGLISH + padding


def test_json_is_decoded_like_text(saved):
    assert read_json(saved('{"a": ["é"]}\r\n'.encode("utf-16"))) == {"a": ["é"]}


@pytest.mark.parametrize(
    ("raw", "problem"),
    [
        (b'{\r\n  "a": oops}', "line 2: not valid JSON at column 8"),
        (b"", "empty"),
        (b"[1,\n]", "comma"),
        (b"// note\n{}", "no comments"),
        (b"{}\n{}\n", "one JSON value"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"[" * 101 + b"]" * 101, "nested over 100"),
        (b"[" * 100_000 + b"]" * 100_000, "nested over 100"),
        (b"1" * 5000, "too many digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_json(saved, raw, problem):
    with pytest.raises(UsageError, match=problem):
        read_json(saved(raw))
