"""Follows a page as a reader would: block by block, in one folder and one Python session."""

import re
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest import mock

import yaml

from conformance.manual import TEMPLATES
from conformance.manual.blocks import blocks
from conformance.manual.examples import command
from conformance.manual.given import MAKERS
from dynspec.methods import METHODS


def follow(page, folder, examples):
    found = list(blocks(page.read_text(encoding="utf-8")))
    reader = _Reader(examples)
    # A page may import a module that it has saved, and add a task.
    with chdir(folder), mock.patch.object(sys, "path", [*sys.path, str(folder)]), mock.patch.dict(METHODS):
        for block in found:
            try:
                reader.take(block, [each for each in found if each is not block])
            except Exception as error:
                error.add_note(f"In the block at {page}:{block.line}. docs/architecture.md lists the marks.")
                raise


class _Reader:
    def __init__(self, examples):
        self.examples, self.names = examples, {}

    def take(self, block, others):
        if "not run" in block.marks or ("slow" in block.marks and not self.examples.whole):
            return
        for name in filter(None, block.marks.get("given", "").split(", ")):
            self._provide(name)
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        if block.language == "yaml":
            self._spec(block)
        elif block.file:
            used = any(Path(block.file).stem in each.text for each in others)
            assert used, f"no other block uses {block.file}"
            if block.language == "python":
                compile(block.text, block.file, "exec")
        elif block.language == "python":
            exec(compile(block.text, f"the block at line {block.line}", "exec"), self.names)
        elif block.language == "sh":
            for line in block.text.splitlines():
                self._shell(line, block)
        elif block.language == "console":
            self._session(block)
        else:
            raise AssertionError("this block is neither run nor marked '<!-- not run: REASON -->'")

    def _provide(self, name):
        """A template, a template's run folder, or a stand-in. Gives its path."""
        path = Path(f"{name}.yaml" if name in TEMPLATES else name)
        if path.exists():
            return path
        if name in TEMPLATES:
            command("new", name)
        elif path.parent.name == "runs":
            shutil.copytree(self.examples.run(path.name), path)
        else:
            MAKERS[name](path)
        return path

    def _spec(self, block):
        if original := block.marks.get("same as"):
            shown, whole = yaml.safe_load(block.text), yaml.safe_load(Path(original).read_bytes())
            assert shown == {key: whole[key] for key in whole.keys() - {"dynspec", "name", "description"}}
        base = f"extends: {self._provide(block.marks['over'])}\n" if "over" in block.marks else ""
        path = Path(block.file or f"line_{block.line}.yaml")
        path.write_text(base + block.text, encoding="utf-8")
        command("validate", str(path))

    def _shell(self, line, block):
        program, *arguments = shlex.split(line, comments=True) or [None]
        if program is None or program in block.spared:
            return ""
        assert program == "dynspec", (
            f"'{program}' is neither run nor marked '<!-- not run ({program}): REASON -->'"
        )
        asked = " ".join(each for each in arguments if each != "--allow-code")
        name = asked.removeprefix("run ").removesuffix(".yaml")
        if self._is_unrun_template(name):
            self._provide(f"runs/{name}")
            return self.examples.printed[name]
        return command(*arguments, status=int(block.marks.get("exits", 0)))

    def _is_unrun_template(self, name):
        if name not in TEMPLATES or Path("runs", name).exists():
            return False
        return (
            Path(f"{name}.yaml").read_bytes()
            == (self.examples.run(name).parents[1] / f"{name}.yaml").read_bytes()
        )

    def _session(self, block):
        """The lines under a command must be among those that it prints, in order; `...` stands for any text."""
        before, *parts = re.split(r"^\$ ", block.text, flags=re.MULTILINE)
        assert parts and not before, "a console block begins with '$ '"
        for part in parts:
            line, *expected = part.splitlines()
            printed = self._shell(line, block)
            rest = " ".join(printed.split())
            for piece in (each for shown in expected for each in shown.split("...")):
                _, found, rest = f" {rest}".partition(" ".join(piece.split()) or " ")
                assert found, f"'{line}' did not print '{piece}' there, but:\n{printed}"
