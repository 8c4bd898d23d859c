"""The code blocks of a Markdown page, each with the comments that mark it."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

_MARK = re.compile(r"<!-- (given|over|same as|exits|slow|not run)(?: \((.+?)\))?: (\S.*?) -->\s*")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    file: str | None  # its title, under which the reader saves it
    text: str
    marks: dict[str, str]
    spared: tuple[str, ...]  # the programs that `not run` is limited to


def blocks(text):
    marks, spared = {}, ()
    for token in MarkdownIt().parse(text):
        if token.type == "html_block" and (mark := _MARK.fullmatch(token.content)):
            if mark[2]:
                spared = tuple(mark[2].split(", "))
            else:
                marks[mark[1]] = mark[3]
            continue
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="(.+?)"', token.info)
            language = token.info.partition(" ")[0]
            yield Block(token.map[0] + 1, language, title and title[1], token.content, marks, spared)
        else:
            assert not marks and not spared, f"a mark stands before no block: {marks or spared}"
        marks, spared = {}, ()
