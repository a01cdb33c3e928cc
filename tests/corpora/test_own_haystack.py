# ruff: noqa: RUF001
import json
import os
import sys

import pytest
from corpora.samples import corpora, pdf, write

from longrule.core.errors import UsageError
from longrule.corpora.own import formats, haystack
from longrule.tasks.haystacks import Essay, Fact
from longrule.tasks.prose import RunningText

CODE = "def area(side):\n    if side:\n        return side * \\\n            side\n\n\treturn {side}"
ENGLISH = "Dr. Marsh keeps the café, e.g. in May. It is old! "
CHINESE = "渡船中午离开港口，傍晚才回来。他问：“磨坊在哪里？”大家都说不知道！"
JAPANESE = "船は正午に港を出ます。「もう帰ろう。」と彼は言いました。"
THAI = "เรือข้ามฟากออกจากท่าตอนเที่ยง ทุกคนค่อยๆ เดินกลับบ้านในตอนเย็น "
KOREAN = "나룻배는 정오에 항구를 떠납니다. 저녁이 되면 모두 집으로 돌아갑니다. "


@pytest.fixture
def read(tmp_path):
    def call(files, name=""):
        own = corpora(haystack=write(tmp_path / "own", files) / name)
        return own.essays(), " ".join(own.warnings)

    return call


def jsonl(*rows):
    return "\n".join(map(json.dumps, rows)).encode()


def sides(prose, size=3000):
    """The text before and after a needle, at many depths."""
    for depth in range(1, 95):
        context = Essay([Fact("NEEDLE", depth / 100)], RunningText(prose)).build(size)
        start, end = context.spans[0]
        assert context.text[start:end] == "NEEDLE"
        assert start == pytest.approx(size * depth / 100, abs=80)
        yield context.text[:start], context.text[end:]


def test_a_folder_is_read_in_name_order_and_says_what_it_skips(read, tmp_path):
    skipped = {
        ".git/HEAD": b"ref",
        "node_modules/a/index.js": b"x",
        "runs/m/run.json": b"{}",
        "runs/m/records.jsonl": b"{}",
        "key.pem": b"-----BEGIN PRIVATE" + b" KEY-----\nabc",
        **{f"{i}.png": b"\x89PNG\r\n\x1a\n" for i in range(5)},
    }
    write(tmp_path / "own", skipped)
    os.mkfifo(tmp_path / "own/pipe")
    (tmp_path / "own/loop").symlink_to(tmp_path / "own")
    prose, notes = read({"c.md": b"Three.", "b/inner.txt": b"Two.", "a.txt": b"One.", "e.txt": b""})
    assert (prose.pieces, prose.source.origin) == (("One.", "Two.", "Three."), "own")
    for part in (".git", "node_modules", "runs/m", "private key", "2.png; and 2 more", "pipe", "loop"):
        assert part in notes


@pytest.mark.parametrize(
    ("text", "encoding", "ends"),
    [
        (ENGLISH, "cp1252", ("May. ", "old! ")),
        (CHINESE, "gb18030", ("。 ", "？” ", "！ ")),
        (JAPANESE, "euc_jp", ("す。 ", "た。 ")),
        (JAPANESE, "iso2022_jp", ("す。 ", "た。 ")),
        (THAI, "tis_620", ("เที่ยง ", "เย็น ")),
        (KOREAN, "euc_kr", (". ",)),
    ],
)
def test_needles_stand_between_sentences_in_any_script_and_encoding(read, text, encoding, ends):
    prose, _ = read({"a.txt": (text * 200).encode(encoding)})
    assert prose == read({"a.txt": (text * 200 + "\r\n").encode("utf-16")})[0]
    assert all(before.endswith(ends) for before, _ in sides(prose) if before)


@pytest.mark.parametrize("name", ["b.py", "script"])
def test_code_keeps_its_lines_beside_prose(read, name):
    prose, _ = read({"a.txt": b"Some\nwords.  More words.", name: CODE.replace("\n", " \r\n").encode()})
    whole = f"Some words. More words.\n\n{CODE}\n\n" * 40
    for before, after in sides(prose):
        assert before[-1] == after[0] and whole.startswith(before + after[1:])
        assert before.endswith(("\n", "Some words. ")) and not before.endswith("\\\n")


def test_needles_at_the_ends_of_code_have_their_own_lines(read):
    text = RunningText(read({"a.py": f"    pass\n{CODE}".encode()})[0])
    facts = [Fact("FIRST", 0), Fact("LAST", 1)]
    assert Essay(facts, text).build(0).text == "FIRST\nLAST"
    assert Essay(facts, text).build(30).text == "FIRST\n    pass\ndef area(side):\nLAST"


def test_markdown_keeps_code_blocks_and_tables(read):
    text = "# Title\n\nOne\nline.\n- a\n- b\n\n```py\nif a:\n\n    b\n```\n| a |\n|---|\n\nEnd."
    prose, _ = read({"a.md": text.encode()})
    assert prose.pieces == (
        "# Title",
        "One line.",
        "- a",
        "- b",
        "```py\nif a:\n\n    b\n```",
        "| a |\n|---|",
        "End.",
    )
    assert prose.code == {4, 5}


def test_html_gives_its_visible_text(read):
    page = (
        "<!doctype html><head><meta charset=koi8-r><title>no</title><style>no</style><body><!-- no -->"
        "<h1>Да</h1><p>Fer<b>ry</b> &amp;<br>mill<script>no</script><p hidden>no</p><i style='display: none'>no</i>"
        "<table><tr><td>a<td>b</table><pre>if a:\n  <b>b</b></pre>" + "<div>" * 3000 + "End"
    )
    prose, _ = read({"saved": page.encode("koi8-r")})
    assert (prose.pieces, prose.code) == (("Да", "Ferry & mill", "a b", "if a:\n  b", "End"), {3})


def test_json_rows_give_one_named_field(read):
    rows = jsonl({"url": "http://a", "Text": "One."}, {"url": "http://b"}, {"text": "Two."})
    prose, notes = read({"a.jsonl": rows, "b.json": {"text": "Three."}, "c.json": {"port": 1}})
    assert (prose.pieces, prose.code) == (("One.", "Two.", "Three.", '{"port": 1}'), {3})
    assert 'the field "text"' in notes and "the first on line 2" in notes
    assert read({"e.json": b'[{"text": null}, {"text": "Four."}]'}, "e.json")[0].pieces == ("Four.",)
    assert '"story"' in read({"d.jsonl": jsonl({"id": "1", "story": ENGLISH})}, "d.jsonl")[1]


def test_a_pdf_gives_its_text_or_names_the_extra(read, monkeypatch):
    pytest.importorskip("pypdf")
    prose, notes = read({"a.pdf": pdf(["The har-", "bour is"], [], ["old."])})
    assert prose.pieces == ("The harbour is old.",) and "no text on 1 of 3 pages" in notes
    for content, problem in ((pdf([]), "probably a scan"), (b"%PDF-1.7", "damaged PDF")):
        with pytest.raises(UsageError, match=problem):
            read({"a.pdf": content})
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(UsageError, match=r"pip install .*\[documents\]"):
        read({})


def test_reading_stops_at_the_limits(read, monkeypatch):
    monkeypatch.setattr(haystack, "MOST_CHARACTERS", 100)
    prose, notes = read({"a.txt": b"word " * 1000, "b.png": b"\x89PNG\r\n\x1a\n"})
    assert len(prose.pieces[0]) <= 101 and "only its first" in notes and "b.png" not in notes
    monkeypatch.undo()
    monkeypatch.setattr(formats, "MOST_BYTES", 100_001)
    prose, notes = read({"a.txt": ("é" * 9 + "\n").encode() * 9000})
    assert prose.pieces[0].split() == ["é" * 9] * 5263 and "Only the first" in notes


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("blank.txt", "holds no text"),
        ("x.bin", "binary"),
        ("typo", "does not exist"),
        ("two.jsonl", 'could be in "en" or "fr"'),
        ("", "holds no text.*two.jsonl.*x.bin"),
    ],
)
def test_an_unusable_haystack_is_refused(read, name, problem):
    files = {
        "blank.txt": b" \n",
        "x.bin": bytes(range(256)),
        "two.jsonl": jsonl({"en": "Yes.", "fr": "Oui."}),
    }
    with pytest.raises(UsageError, match=problem):
        read(files, name)


@pytest.mark.parametrize(
    "page",
    [
        "<p>One.<p hidden>Secret.<p>Two.",
        "<p>One.<span hidden>Secret.<h2>Two.</h2>",
        "<ul><li>One.<li hidden>Secret.<ul><li>Secret.</ul><li>Two.</ul>",
        "<dl><dt>One.<dd hidden><p>Secret.<dt>Two.</dl>",
        "<table><tr><td>One.<tr hidden><td>Secret.<tr><td hidden>Secret.<td>Two.</table>",
        "<html><head><title/><script src='a.js'/><noscript>Secret.</noscript></head><p>One.<p>Two.",
        "<p><noscript><p>Secret.</p></noscript><div></div>One.</p>Two.",
    ],
)
def test_a_hidden_element_ends_where_a_browser_ends_it(read, page):
    assert read({"a.html": page.encode()})[0].pieces == ("One.", "Two.")


def test_a_guessed_encoding_is_named(read):
    notes = read({"a.txt": ENGLISH.encode("cp1252"), "b.txt": ENGLISH.encode("utf-16")})[1]
    assert ("a.txt is not UTF-8, so it was read as Windows-1252" in notes, "b.txt" in notes) == (True, False)
